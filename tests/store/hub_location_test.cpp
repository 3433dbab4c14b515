#include <gtest/gtest.h>

#include "store/hub.h"

namespace slipway {
namespace {

std::string parts(std::string_view text) {
  const auto location = parse_hub_location(text);
  return location ? location->repository + " | " + location->revision + " | " + location->subfolder : "none";
}

TEST(HubLocation, ReadsBothForms) {
  EXPECT_EQ(parts("org/name-1.5B"), "org/name-1.5B | main | ");
  EXPECT_EQ(parts("org/name@feature/x"), "org/name | feature/x | ");
  EXPECT_EQ(parts("hf://org/name/"), "org/name | main | ");
  EXPECT_EQ(parts("hf://org/name@v1/a/b"), "org/name | v1 | a/b");
  EXPECT_EQ(parts("hf://org/name@refs/pr/7/a"), "org/name | refs/pr/7 | a");
  EXPECT_EQ(parts("hf://org/name@feature%2Fx/a"), "org/name | feature/x | a");
}

TEST(HubLocation, RefusesPathsAndWhatWouldLeaveTheCache) {
  for (const char* text : {"", "name", "./name", "../name", "/org/name", "org/name/more", "org/", "org/a--b", "~/name",
                           "org/na me", "org/name@", "org/name@../x", "hf://org/name/../x", "hf://org/name//x",
                           "hf://org/name@..%2Fx", "s3://bucket/prefix"}) {
    EXPECT_EQ(parts(text), "none") << text;
  }
}

TEST(HubLocation, ReadsItsOwnText) {
  EXPECT_EQ(parts(HubLocation{"org/name", "feature/x", "a/b"}.text()), "org/name | feature/x | a/b");
}

}  // namespace
}  // namespace slipway

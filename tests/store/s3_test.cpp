#include <gtest/gtest.h>

#include "store/s3_range.h"
#include "store/s3_upload.h"
#include "support/errors.h"

namespace slipway {
namespace {

TEST(S3Address, SplitsTheBucketFromThePrefix) {
  const S3Address address = parse_s3_address("s3://my.models/a b/v1/");
  EXPECT_EQ(address.bucket, "my.models");
  EXPECT_EQ(address.prefix(), "a b/v1/");
  EXPECT_EQ(address.name(), "v1");
  EXPECT_EQ(address.parent().parent().text(), "s3://my.models");
  EXPECT_EQ((parse_s3_address("s3://models") / "file").key, "file");
}

TEST(S3Address, RefusesWhatCouldLeadOutOfTheCache) {
  for (const char* text : {"s3://", "s3://../x", "s3:///x", "s3://key:secret@models/x"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "an S3 address is", [&] { parse_s3_address(text); })) << text;
  }
  for (const char* text : {"s3://models/../x", "s3://models//x", "s3://models/a\n"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "a prefix cannot have", [&] { parse_s3_address(text); })) << text;
  }
}

TEST(S3Upload, NoFileHasMoreThanTenThousandParts) {
  constexpr std::uint64_t usual = 8 << 20;
  EXPECT_EQ(s3_part_bytes(usual * 10'000), usual);
  EXPECT_EQ(s3_part_bytes((usual * 10'000) + 1), 2 * usual);
}

TEST(S3Range, TakesOnlyItsBytesOfItsVersion) {
  const S3Object object{{"models", "file"}, 10, "one"};
  std::string taken;
  const std::function<void(std::string_view)> take = [&](std::string_view piece) { taken += piece; };
  const auto receive = [&](int status, const ClientHeaders& headers) {
    S3Range{object, 3, 6, take}.receive({.status = status, .headers = headers}, "0123456789");
  };
  EXPECT_THROW(receive(200, {}), S3Range::Enough);
  EXPECT_TRUE(
      fails_with(Kind::environment, "another range", [&] { receive(206, {{"content-range", "bytes 0-9/10"}}); }));
  EXPECT_TRUE(fails_with(Kind::environment, "was replaced", [&] { receive(200, {{"etag", "\"two\""}}); }));
  EXPECT_EQ(taken, "345");
}

}  // namespace
}  // namespace slipway

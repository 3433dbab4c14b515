#include "base/field.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(Field, NamesTheDocumentAndThePlace) {
  const Field root = Field::parse("a.json", R"({"list": [0, {"line\nbreak": 5}]})");
  EXPECT_TRUE(fails_with(Kind::bad_input, R"(a.json: 'list[1].line\nbreak' must be a string, not 5)",
                         [&] { root["list"].items()[1].members()[0].text(); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "a.json: 'no.such' is missing", [&] { root["no"]["such"].text(); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "'list' must be a list of at most 1", [&] { root["list"].items(1); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "the content must be a JSON object", [] { Field::parse("a.json", "[]"); }));
}

TEST(Field, TellsNullFromMissing) {
  const Field root = Field::parse("a.json", R"({"null": null})");
  EXPECT_TRUE(root["null"].is_given());
  for (const Field& missing : {root["other"], root["null"]["inner"], Field{"none.json", nullptr}["any"]}) {
    EXPECT_FALSE(missing.is_given());
    EXPECT_FALSE(missing);
    EXPECT_TRUE(missing.items().empty());
    EXPECT_TRUE(missing.flag(true));
  }
}

TEST(Field, ReadsWholeNumbersWithoutWrappingOrRounding) {
  const Field root = Field::parse("a.json", R"({"good": [16.0, 9007199254740993], "bad": [1.5, 1e30, true, "1",
                                                18446744073709551615]})");
  EXPECT_EQ(root["good"].items()[0].integer(), 16);
  EXPECT_EQ(root["good"].items()[1].integer(), 9007199254740993);
  EXPECT_TRUE(fails_with(Kind::bad_input, "from 0 to 15", [&] { root["good"].items()[0].id(16); }));
  for (const Field& bad : root["bad"].items()) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "must be a whole number", [&] { bad.integer(); }));
  }
}

}  // namespace
}  // namespace slipway

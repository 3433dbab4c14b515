#include "base/json.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(Json, KeepsKeyOrderAndTheLastOfTwoEqualKeys) {
  const Json value = parse_json(R"({"z": 1, "a": [true, null, {"b": -2.5}], "z": "again"})", "test");
  EXPECT_EQ(dump_json(value), R"({"z":"again","a":[true,null,{"b":-2.5}]})");
}

TEST(Json, SkipsAByteOrderMark) { EXPECT_EQ(dump_json(parse_json("\xEF\xBB\xBF[1]", "test")), "[1]"); }

TEST(Json, NamesTheOriginAndLineOfAnError) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "config.json: not valid JSON: parse error at line 2",
                         [] { parse_json("{\n\"a\": }", "config.json"); }));
}

TEST(Json, RefusesNestingBeyondTheLimit) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(200), "test").is_array());
  EXPECT_TRUE(fails_with(Kind::bad_input, "deeper than 200", [&] { parse_json(nested(201), "test"); }));
}

TEST(Json, ReplacesBytesThatAreNotUtf8) { EXPECT_EQ(dump_json(Json("a\xFF")), "\"a\xEF\xBF\xBD\""); }

}  // namespace
}  // namespace slipway

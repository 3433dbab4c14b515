#include "base/json.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/json_text.h"
#include "support/chance.h"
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

Json any_json(Chance& chance, int depth) {
  Json list = Json::array();
  Json object = Json::object();
  for (std::size_t count = depth == 0 ? 0 : chance.below(4); count > 0; --count) {
    object[chance.text(2)] = list.emplace_back(any_json(chance, depth - 1));
  }
  const auto number = static_cast<std::int64_t>(chance.below(1000));
  const Json values[] = {list, object, object, chance.text(5), -number, static_cast<double>(number) / 7, true, nullptr};
  return chance.one_of(values);
}

TEST(JsonProperty, EditingTheTextEqualsEditingTheValue) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Chance chance{seed};
    Json object = Json::object();
    for (std::size_t count = chance.below(5); count > 0; --count) object[chance.text(1)] = any_json(chance, 2);
    const std::string text = dump_json(object, static_cast<int>(chance.below(3)) - 1);
    ASSERT_EQ(dump_json(parse_python_json(text, "test")), dump_json(object)) << seed;

    const std::string key = chance.text(1);
    object[key] = 1;
    ASSERT_EQ(dump_json(parse_json(with_json_member(text, key, "1"), "test")), dump_json(object)) << seed;
    object.erase(key);
    ASSERT_EQ(dump_json(parse_json(without_json_member(text, key), "test")), dump_json(object)) << seed;
  }
}

TEST(JsonText, RemovesAKeyHoweverOftenItIsThere) {
  std::string copies;
  for (int i = 0; i < 10'000; ++i) copies += R"("a": 0, )";
  EXPECT_EQ(without_json_member("{ " + copies + "\"b\": 1,\n \"c\": 2, \"a\": 3 }", "a"), "{ \"b\": 1,\n \"c\": 2 }");
}

}  // namespace
}  // namespace slipway

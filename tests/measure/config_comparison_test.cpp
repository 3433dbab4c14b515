#include "measure/config_comparison.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/format.h"

namespace slipway {
namespace {

/// Such as "changed a.b, added c (noise)".
std::string changes(std::string_view a, std::string_view b) {
  std::vector<std::string> found;
  for (const ConfigChange& change : compare_configs(parse_python_json(a, "A"), parse_python_json(b, "B"))) {
    found.push_back(fmt::format("{} {}{}", change.status, change.key, change.noise ? " (noise)" : ""));
  }
  return format_list(found);
}

std::string summary(const Json& a, const Json& b) {
  return compare_configs({{"table", a}}, {{"table", b}}).at(0).summary;
}

TEST(ConfigComparison, NamesNestedKeys) {
  EXPECT_EQ(changes(R"({"a": {"b": 1, "c": 2}, "d": [1, 2], "e": null, "f": 1, "g": {}})",
                    R"({"a": {"b": 1, "c": 3}, "d": [2, 1], "f": true, "g": [], "h": 0})"),
            "changed a.c, changed d, removed e, changed f, changed g, added h");
}

TEST(ConfigComparison, SpellingIsNoDifference) {
  EXPECT_EQ(changes(R"({"a": 1, "b": [{"x": NaN, "y": 2}], "torch_dtype": "float16", "target_modules": ["q", "v"]})",
                    R"({"target_modules": ["v", "q"], "dtype": "float16", "b": [{"y": 2, "x": NaN}], "a": 1.0})"),
            "");
  EXPECT_EQ(changes(R"({"torch_dtype": "float16"})", R"({"dtype": "float32"})"), "changed dtype");
}

TEST(ConfigComparison, MarksNoiseAtAnyDepth) {
  EXPECT_EQ(changes(R"({"_name_or_path": "a", "text_config": {"transformers_version": "4"}})",
                    R"({"text_config": {"transformers_version": "5"}})"),
            "removed _name_or_path (noise), changed text_config.transformers_version (noise)");
}

TEST(ConfigComparison, SummarizesATable) {
  Json a;
  Json b;
  for (int peer = 0; peer < 256; ++peer) {
    a[std::to_string(peer)] = peer >= 22 && peer < 45 ? "NON_PARTICIPATING" : "SUCCESS";
    b[std::to_string(peer)] = peer < 22 ? "NON_PARTICIPATING" : "SUCCESS";
  }
  EXPECT_EQ(summary(a, b), "45 of 256 changed: 23 NON_PARTICIPATING -> SUCCESS, 22 the reverse");
  b = a;
  b.erase("0");
  b["new"] = "FAIL";
  b["1"] = "timed out";
  EXPECT_EQ(summary(a, b), R"(1 of 256 changed: 1 SUCCESS -> "timed out"; 1 added; 1 removed)");
}

TEST(ConfigComparison, NamesOnlyTheCommonestTransitions) {
  Json after;
  for (int i = 0; i < 20; ++i) after.push_back(std::max(i - 9, 1));
  EXPECT_EQ(summary(std::vector<int>(20), after),
            "20 of 20 changed: 11 0 -> 1, 1 0 -> 10, 1 0 -> 2, 1 0 -> 3, 6 in other ways");
}

TEST(ConfigComparison, ManySettingsOfMixedTypesAreNoTable) {
  Json a = {{"model_type", "llama"}};
  for (int i = 0; i < 40; ++i) a[fmt::format("size_{}", i)] = i;
  Json b = a;
  b["size_3"] = 0;
  EXPECT_EQ(compare_configs({{"text", a}}, {{"text", b}}).at(0).key, "text.size_3");
}

}  // namespace
}  // namespace slipway

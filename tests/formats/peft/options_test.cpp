#include "formats/peft/options.h"

#include <gtest/gtest.h>

#include "formats/peft/keys.h"
#include "support/errors.h"

namespace slipway {
namespace {

AdapterOptions options(std::string_view members) {
  return AdapterOptions{Field::parse("adapter_config.json", fmt::format(R"({{"peft_type": "LORA", {}}})", members))};
}

TEST(AdapterOptions, TakesTheFirstPatternThatMatchesAWholeTail) {
  const AdapterOptions patterns = options(R"("r": 8, "lora_alpha": 16,
      "rank_pattern": {"layers\\.1\\.\\w+": 2, "q_proj": 4, "^layers.2.v_proj": 32}, "alpha_pattern": {"._proj": 1})");
  EXPECT_EQ(patterns.rank("model.layers.1.q_proj"), 2U);
  EXPECT_EQ(patterns.rank("model.layers.11.q_proj"), 4U);
  EXPECT_EQ(patterns.rank("model.layers.0.kq_proj"), 8U);
  EXPECT_EQ(patterns.rank("model.layers.2.v_proj"), 8U);
  EXPECT_EQ(patterns.rank("layers.2.v_proj"), 32U);
  EXPECT_EQ(patterns.scale("model.layers.0.q_proj"), 0.25F);
  EXPECT_EQ(patterns.scale("model.layers.0.up_proj"), 2);
  EXPECT_EQ(options(R"("r": 16, "lora_alpha": 2.5, "use_rslora": true)").scale("any"), 0.625F);
}

TEST(AdapterOptions, ManyPatternsShareTheirSteps) {
  const auto rank_among = [](int patterns) {
    std::string others;
    for (int i = 0; i < patterns; ++i) others += fmt::format(R"("model.layers.{}.mlp.up_proj": 2, )", i);
    return options(fmt::format(R"("r": 8, "rank_pattern": {{{}"(a|a)*\\d": 4}})", others));
  };
  EXPECT_EQ(rank_among(0).rank(std::string(13, 'a')), 8U);
  EXPECT_EQ(rank_among(1000).rank("model.layers.999.mlp.up_proj"), 2U);
  EXPECT_TRUE(fails_with(Kind::bad_input, "too costly", [&] { rank_among(1000).rank(std::string(13, 'a')); }));
}

TEST(AdapterOptions, PassesOverUnknownOptionsOnlyWhileTheyAreOff) {
  EXPECT_EQ(options(R"("r": 3, "a": null, "b": false, "c": {}, "d": [], "e": 0, "f": "")").rank("any"), 3U);
  for (const std::string_view setting : {"true", "[0]", "0.5", R"("x")", R"({"a": 1})"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "novelty", [&] { options(fmt::format(R"("novelty": {})", setting)); }));
  }
}

TEST(AdapterOptions, NamesWhatIsMalformed) {
  struct Case {
    std::string_view members;
    std::string_view words;
  };
  const Case cases[] = {
      {R"("r": 0)", "'r'"},
      {R"("lora_alpha": "16")", "lora_alpha"},
      {R"("lora_alpha": null)", "lora_alpha"},
      {R"("use_dora": "yes")", "use_dora"},
      {R"("modules_to_save": "lm_head")", "modules_to_save"},
      {R"("rank_pattern": {"[": 4})", "not a valid regular expression"},
      {R"("rank_pattern": {"(a|a)*\\d": 4})", "too costly"},
      {R"("init_lora_weights": "pissa_niter_4")", "change the base's weights"},
      {R"("peft_type": "IA3")", "IA3"},
  };
  for (const auto& [members, words] : cases) {
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { options(members).scale(std::string(60, 'a')); })) << members;
  }
}

TEST(AdapterKey, ReadsSavedAndRawSpellings) {
  using enum AdapterKey::Part;
  const std::tuple<std::string_view, AdapterKey::Part, std::string_view> cases[] = {
      {"base_model.model.model.q.lora_A.weight", down, "model.q.weight"},
      {"module.base_model.model.h.0._checkpoint_wrapped_module.q.lora_B.default.weight", up, "h.0.q.weight"},
      {"base_model.model.q.lora_B.default.bias", up_bias, "q.bias"},
      {"base_model.model.wte.lora_embedding_A.default", embedding_down, "wte.weight"},
      {"base_model.model.q.lora_magnitude_vector", magnitude, "q.weight"},
      {"base_model.model.q.lora_magnitude_vector.default.weight", magnitude, "q.weight"},
      {"base_model.model.wte.token_adapter.trainable_tokens_delta", tokens, "wte.weight"},
      {"base_model.model.q.base_layer.bias", whole, "q.bias"},
      {"base_model.model.lm_head.modules_to_save.default.weight", copy, "lm_head.weight"},
      {"base_model.model.lm_head.modules_to_save.weight", copy, "lm_head.weight"},
      {"base_model.model.lm_head.original_module.weight", original, "lm_head.weight"},
      {"q.lora_E", whole, "q.lora_E"},
      {"", whole, ""},
  };
  for (const auto& [name, part, target] : cases) {
    const AdapterKey key = parse_adapter_key(name);
    EXPECT_EQ(key.part, part) << name;
    EXPECT_EQ(key.target, target) << name;
  }
}

}  // namespace
}  // namespace slipway

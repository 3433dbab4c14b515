#include "model/config.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cmath>
#include <utility>

#include "model/rotation.h"
#include "support/errors.h"
#include "support/tiny_config.h"

namespace slipway {
namespace {

ModelSpec tiny_spec(std::string_view model_type, std::string_view changes = "") {
  return read_config(tiny_config(model_type, changes));
}

TEST(Config, DerivesWhatIsLeftOut) {
  const ModelSpec spec = tiny_spec("llama", R"("num_key_value_heads": null, "head_dim": null, "hidden_size": 12)");
  EXPECT_EQ(spec.kv_heads, 2);
  EXPECT_EQ(spec.head_size, 6);
  EXPECT_EQ(spec.rotary_base, 10000);
  EXPECT_EQ(tiny_spec("llama", R"("head_dim": 8)").rotary_size, 8);
  EXPECT_EQ(tiny_spec("phi", R"("head_dim": 8)").rotary_size, 4);
  EXPECT_EQ(tiny_spec("gpt2").mlp_width, 16);
}

TEST(Config, NullIsNotTheSameAsAbsent) {
  EXPECT_EQ(tiny_spec("mistral").sliding_window, 4096);
  EXPECT_TRUE(tiny_spec("mistral", R"("sliding_window": null)").sliding_layers.empty());
  EXPECT_EQ(tiny_spec("gemma2").logit_softcap, 30);
  EXPECT_EQ(tiny_spec("gemma2", R"("final_logit_softcapping": null)").logit_softcap, 0);
  EXPECT_EQ(read_config({{"model_type", "mistral"}}).kv_heads, 8);
  EXPECT_EQ(read_config({{"model_type", "mistral"}, {"num_key_value_heads", nullptr}}).kv_heads, 32);
}

TEST(Config, ReadsBothSpellingsOfTheRopeBase) {
  for (const char* spelling : {R"("rope_theta": 500, "rope_scaling": null)",
                               R"("rope_theta": 500, "rope_parameters": {"rope_type": "default"})",
                               R"("rope_theta": 7, "rope_scaling": {}, "rope_parameters": {"rope_theta": 500.0})"}) {
    EXPECT_EQ(tiny_spec("llama", spelling).rotary_base, 500) << spelling;
  }
}

TEST(Config, Phi3HasOlderNamesForLongRope) {
  for (const char* type : {"longrope", "su", "yarn"}) {
    const ModelSpec spec = tiny_spec(
        "phi3", fmt::format(R"("rope_scaling": {{"type": "{}", "short_factor": [2], "long_factor": [4]}})", type));
    EXPECT_FALSE(is_long_sequence(spec, 4096));
    EXPECT_TRUE(is_long_sequence(spec, 4097));
    EXPECT_EQ(rotation(spec, false, false).frequencies, std::vector{0.5F});
    EXPECT_EQ(rotation(spec, false, true).frequencies, std::vector{0.25F});
    EXPECT_FLOAT_EQ(rotation(spec, false, true).amplitude, std::sqrt(13.0F / 12));
  }
}

TEST(Config, WhatIsWrittenIsReadBack) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"phi", R"("head_dim": 98, "partial_rotary_factor": 0.021)"},
      {"mistral", R"("layer_types": ["sliding_attention", "full_attention"])"},
      {"qwen3", R"("use_sliding_window": true, "max_window_layers": 1)"},
      {"gemma2", R"("query_pre_attn_scalar": 144)"},
      {"gemma3_text", R"("rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 9},
                                            "sliding_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 9}})"},
      {"llama", R"("head_dim": 64, "rope_scaling": {"rope_type": "yarn", "factor": 4, "beta_fast": 8, "truncate": false,
                                                    "original_max_position_embeddings": 99, "attention_factor": 2})"},
  };
  for (const auto& [model_type, changes] : cases) {
    const ModelSpec spec = tiny_spec(model_type, changes);
    const ModelSpec again = read_config(write_config(spec));
    EXPECT_EQ(again.sliding_layers, spec.sliding_layers) << changes;
    EXPECT_EQ(again.sliding_window, spec.sliding_window) << changes;
    EXPECT_EQ(again.attention_scale, spec.attention_scale) << changes;
    for (const bool sliding : {false, true}) {
      EXPECT_EQ(rotation(again, sliding, false), rotation(spec, sliding, false)) << changes;
    }
  }
}

TEST(Config, NamesWhatItRefuses) {
  const std::array<std::string_view, 3> cases[] = {
      {"mamba", "", "llama, gpt2, mistral"},
      {"llama", R"("model_type": 3)", "model_type"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2})", "dynamic"},
      {"llama", R"("rope_scaling": {"type": "linear"})", "'rope_scaling.factor' is missing"},
      {"llama", R"("rope_scaling": "linear")", "must be an object"},
      {"llama", R"("rope_parameters": {"rope_type": "llama3", "factor": 8})", "low_freq_factor"},
      {"llama", R"("rope_scaling": {"type": "llama3", "factor": 8, "low_freq_factor": 4, "high_freq_factor": 4})",
       "above"},
      {"llama", R"("rope_theta": 1, "rope_scaling": {"type": "yarn", "factor": 2})", "above 1"},
      {"llama", R"("rope_parameters": {"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {"llama", R"("rope_theta": "big")", "rope_theta"},
      {"llama", R"("hidden_act": "gelu_new")", "hidden_act"},
      {"llama", R"("quantization_config": {"quant_method": "gptq"})", "gptq"},
      {"llama", R"("architectures": ["LlamaForSequenceClassification"])", "SequenceClassification"},
      {"llama", R"("per_layer_config": {"1": {"intermediate_size": 8}})", "per_layer_config"},
      {"llama", R"("num_hidden_layers": 1000000000)", "num_hidden_layers"},
      {"llama", R"("hidden_size": -4)", "hidden_size"},
      {"llama", R"("num_attention_heads": 0)", "num_attention_heads"},
      {"llama", R"("num_key_value_heads": 3)", "evenly"},
      {"llama", R"("head_dim": 3)", "even head size"},
      {"llama", R"("mlp_bias": "no")", "mlp_bias"},
      {"gpt2", R"("activation_function": "gelu")", "activation_function"},
      {"gpt2", R"("scale_attn_by_inverse_layer_idx": true)", "scale_attn_by_inverse_layer_idx"},
      {"gpt2", R"("scale_attn_weights": false)", "scale_attn_weights"},
      {"mistral", R"("sliding_window": 0)", "sliding_window"},
      {"mistral", R"("layer_types": ["full_attention"])", "each of the 2 layers"},
      {"qwen2", R"("layer_types": ["full_attention", "sliding_attention"])", "not in use"},
      {"qwen2", R"("rope_scaling": {"type": "default", "mrope_section": [1]})", "mrope_section"},
      {"qwen2", R"("dual_chunk_attention_config": {"chunk_size": 8})", "dual_chunk_attention_config"},
      {"qwen3", R"("layer_types": ["full_attention", "linear_attention"])", "linear_attention"},
      {"qwen3", R"("rope_parameters": {"full_attention": {"rope_theta": 5}})", "full_attention"},
      {"gptj", R"("rotary_dim": 4)", "4 of a head's 2"},
      {"phi", R"("qk_layernorm": true)", "qk_layernorm"},
      {"phi", R"("head_dim": 6)", "3 of a head's 6"},
      {"phi3", R"("rope_scaling": {"type": "linear", "factor": 2})", "linear"},
      {"phi3", R"("rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [1, 2]})", "long_factor"},
      {"phi3", R"("rope_scaling": {"type": "su", "short_factor": [0], "long_factor": [1]})", "short_factor[0]"},
      {"phi3", R"("layer_types": ["full_attention", "sliding_attention"])", "layer_types"},
      {"gemma2", R"("hidden_activation": "gelu")", "hidden_activation"},
      {"gemma3_text", R"("use_bidirectional_attention": true)", "use_bidirectional_attention"},
      {"gemma3_text", R"("attn_logit_softcapping": 50)", "attn_logit_softcapping"},
      {"gemma3_text", R"("rope_parameters": {"rope_theta": 5})", "rope_parameters.rope_theta"},
      {"gemma3_text", R"("rope_parameters": {"sliding_attention": {"rope_type": "linear", "factor": 2}})",
       "of its own"},
  };
  for (const auto& [model_type, changes, words] : cases) {
    const Json changed = tiny_config(model_type, changes);
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { read_config(changed); })) << changes;
  }
}

}  // namespace
}  // namespace slipway

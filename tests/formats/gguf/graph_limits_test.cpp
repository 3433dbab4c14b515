#include "formats/gguf/graph_limits.h"

#include <array>

#include "model/config.h"
#include "support/errors.h"
#include "support/tiny_config.h"

namespace slipway {
namespace {

TEST(GraphLimits, NamesWhatLlamaCppCannotRun) {
  const std::array<std::string_view, 3> cases[] = {
      {"qwen2", R"("head_dim": 4)", "head_dim"},
      {"qwen2", R"("rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 8})", "beta_fast"},
      {"qwen3", R"("rope_scaling": {"type": "longrope", "short_factor": [1], "long_factor": [2]})", "longrope"},
      {"qwen3", R"("attention_bias": true)", "attention_bias"},
      {"gemma2", R"("num_hidden_layers": 1)", "single layer"},
      {"gemma2", R"("tie_word_embeddings": false)", "not tied"},
      {"gemma2", R"("attn_logit_softcapping": null)", "attn_logit_softcapping"},
      {"gemma2", R"("final_logit_softcapping": null)", "final_logit_softcapping"},
      {"gemma3_text", R"("layer_types": ["full_attention", "sliding_attention"])", "layer_types"},
      {"gemma3_text",
       R"("sliding_window_pattern": 2, "rope_scaling": {"rope_type": "yarn", "factor": 2, "attention_factor": 2})",
       "attention_factor"},
      {"gemma3_text",
       R"("sliding_window_pattern": 2,
          "rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 9},
                              "sliding_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 9}})",
       "in sliding layers"},
  };
  for (const auto& [model_type, changes, words] : cases) {
    const ModelSpec spec = read_config(tiny_config(model_type, changes));
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { spec_in_gguf(spec); })) << changes;
  }
}

TEST(GraphLimits, OnlyAWindowThatWouldBeIgnoredShortensTheContext) {
  const auto stated_context = [](std::string_view model_type, std::string_view changes) {
    const ModelSpec spec = read_config(tiny_config(model_type, changes));
    const std::size_t context = spec_in_gguf(spec).context_length;
    EXPECT_EQ(gguf_caveats(spec).empty(), context == spec.context_length) << changes;
    return context;
  };
  EXPECT_EQ(stated_context("mistral", ""), 4096);
  EXPECT_EQ(stated_context("phi3", R"("sliding_window": 262144)"), 8192);
  EXPECT_EQ(stated_context("gemma2", ""), 8192);
  EXPECT_EQ(stated_context("gemma3_text", ""), 4096);
  EXPECT_EQ(stated_context("gemma2", R"("layer_types": ["full_attention", "sliding_attention"])"), 4096);
}

}  // namespace
}  // namespace slipway

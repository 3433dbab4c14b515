#include "model/model.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "model/architecture.h"
#include "model/config.h"
#include "support/errors.h"

namespace slipway {
namespace {

constexpr std::string_view llama = R"("model_type": "llama", "vocab_size": 5, "hidden_size": 4, "intermediate_size": 6,
                                      "num_hidden_layers": 2, "num_attention_heads": 2, "tie_word_embeddings": true)";
constexpr std::string_view gpt2 = R"("model_type": "gpt2", "vocab_size": 5, "n_embd": 2, "n_layer": 1, "n_head": 1)";

Json config(std::string_view base, std::string_view changes = R"("unknown": 1)") {
  return parse_json(fmt::format("{{{}, {}}}", base, changes), "test");
}

Tensor counting(const Shape& shape, float first = 0) {
  std::vector<float> values(checked_bytes(DType::u8, shape));
  for (float& value : values) value = first++;
  return tensor_from_values(values, shape);
}

Checkpoint complete(std::string_view base) {
  Checkpoint checkpoint{.origin = "test", .config = std::make_shared<Json>(config(base))};
  const ModelSpec spec = read_config(*checkpoint.config);
  for (const auto& [name, layout, slots, conventions] :
       expected_tensors(spec, architecture_named(spec.architecture).naming)) {
    Shape shape = slot_shape(spec, slots.front());
    shape.front() *= slots.size();
    if (layout == Layout::conv1d) std::ranges::reverse(shape);
    checkpoint.tensors.push_back({name, counting(shape)});
  }
  return checkpoint;
}

TEST(Config, DerivesWhatIsLeftOut) {
  const ModelSpec spec = read_config(config(llama, R"("num_key_value_heads": null)"));
  EXPECT_EQ(spec.kv_heads, 2);
  EXPECT_EQ(spec.head_size, 2);
  EXPECT_EQ(spec.rotary_base, 10000);
  EXPECT_EQ(read_config(config(llama, R"("head_dim": 8)")).rotary_size, 8);
  EXPECT_EQ(read_config(config(gpt2)).mlp_width, 8);
}

TEST(Config, ReadsBothSpellingsOfTheRopeBase) {
  for (const char* spelling : {R"("rope_theta": 500, "rope_scaling": null)",
                               R"("rope_theta": 500, "rope_parameters": {"rope_type": "default"})",
                               R"("rope_theta": 7, "rope_scaling": {}, "rope_parameters": {"rope_theta": 500.0})"}) {
    EXPECT_EQ(read_config(config(llama, spelling)).rotary_base, 500) << spelling;
  }
}

TEST(Config, NamesWhatItRefuses) {
  const std::array<std::string_view, 3> cases[] = {
      {llama, R"("model_type": "mamba")", "llama, gpt2"},
      {llama, R"("model_type": 3)", "model_type"},
      {llama, R"("rope_scaling": {"type": "linear", "factor": 2})", "linear"},
      {llama, R"("rope_parameters": {"rope_type": "llama3"})", "llama3"},
      {llama, R"("rope_parameters": {"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {llama, R"("rope_theta": "big")", "rope_theta"},
      {llama, R"("hidden_act": "gelu_new")", "hidden_act"},
      {llama, R"("quantization_config": {"quant_method": "gptq"})", "gptq"},
      {llama, R"("architectures": ["LlamaForSequenceClassification"])", "SequenceClassification"},
      {llama, R"("num_hidden_layers": 1000000000)", "num_hidden_layers"},
      {llama, R"("hidden_size": -4)", "hidden_size"},
      {llama, R"("num_attention_heads": 0)", "num_attention_heads"},
      {llama, R"("num_key_value_heads": 3)", "evenly"},
      {llama, R"("head_dim": 3)", "even head size"},
      {llama, R"("mlp_bias": "no")", "mlp_bias"},
      {gpt2, R"("activation_function": "gelu")", "activation_function"},
      {gpt2, R"("scale_attn_by_inverse_layer_idx": true)", "scale_attn_by_inverse_layer_idx"},
      {gpt2, R"("scale_attn_weights": false)", "scale_attn_weights"},
  };
  for (const auto& [base, changes, words] : cases) {
    const Json changed = config(base, changes);
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { read_config(changed); })) << changes;
  }
}

TEST(Binding, SplitsAndTransposesAFusedConv1d) {
  const Model model = bind_model(complete(gpt2));
  EXPECT_EQ(model.at(Role::key).weight.to_f32(), (std::vector<float>{2, 8, 3, 9}));
  EXPECT_EQ(model.at(Role::value).bias->to_f32(), (std::vector<float>{4, 5}));
}

TEST(Binding, AStoredHeadIsTiedOnlyIfItEqualsTheEmbedding) {
  Checkpoint checkpoint = complete(llama);
  checkpoint.tensors.push_back({"lm_head.weight", counting({5, 4})});
  EXPECT_TRUE(bind_model(checkpoint).spec.tied_head);
  EXPECT_TRUE(bind_model(checkpoint).uses.back().why_unused.contains("tied"));

  checkpoint.tensors.back().tensor = counting({5, 4}, 1);
  EXPECT_FALSE(bind_model(checkpoint).spec.tied_head);
  EXPECT_EQ(bind_model(checkpoint).at(Role::output_head).weight.to_f32().front(), 1);

  checkpoint.tensors.erase(checkpoint.tensors.begin());
  EXPECT_EQ(bind_model(checkpoint).at(Role::token_embedding).weight.to_f32().front(), 1);
}

TEST(Binding, ReportsEveryProblemAtOnce) {
  Checkpoint checkpoint = complete(llama);
  checkpoint.tensors.back().name = "score.weight";
  checkpoint.tensors.front().tensor = counting({6, 4});
  checkpoint.tensors.push_back({"norm.weight", counting({4})});
  for (const char* words : {"missing: model.layers.1.mlp.down_proj.weight", R"(no role: "score.weight", "norm.weight")",
                            "model.embed_tokens.weight is [6, 4], not [5, 4]"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { bind_model(checkpoint); }));
  }
}

}  // namespace
}  // namespace slipway

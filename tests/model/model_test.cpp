#include "model/model.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "model/architecture.h"
#include "model/config.h"
#include "support/errors.h"
#include "support/tiny_config.h"

namespace slipway {
namespace {

Tensor counting(const Shape& shape, float first = 0) {
  std::vector<float> values(checked_bytes(DType::u8, shape));
  for (float& value : values) value = first++;
  return tensor_from_values(values, shape);
}

Checkpoint complete(std::string_view model_type, std::string_view changes = R"("tie_word_embeddings": true)") {
  Checkpoint checkpoint{.origin = "test", .config = std::make_shared<Json>(tiny_config(model_type, changes))};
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

TEST(Binding, SplitsAndTransposesAFusedConv1d) {
  const Model model = bind_model(complete("gpt2", R"("hidden_size": 2, "num_attention_heads": 1)"));
  EXPECT_EQ(model.at(Role::key).weight.to_f32(), (std::vector<float>{2, 8, 3, 9}));
  EXPECT_EQ(model.at(Role::value).bias->to_f32(), (std::vector<float>{4, 5}));
}

TEST(Binding, PutsPairedRowsInHalvesAndAssemblyPutsThemBack) {
  const Checkpoint checkpoint = complete("gptj", R"("hidden_size": 6, "num_attention_heads": 1, "rotary_dim": 4)");
  const Model model = bind_model(checkpoint);
  std::vector<float> first_column(6);
  model.at(Role::key).weight.read_f32({0, 6, 0, 1}, first_column);
  EXPECT_EQ(first_column, (std::vector<float>{0, 12, 6, 18, 24, 30}));
  for (const ExpectedTensor& expected : expected_tensors(model.spec, architecture_named("gptj").naming)) {
    const auto stored = std::ranges::find(checkpoint.tensors, expected.name, &NamedTensor::name);
    EXPECT_EQ(assemble(model, expected).to_f32(), stored->tensor.to_f32()) << expected.name;
  }
}

TEST(Binding, AddsOneToGainsThatAreStoredWithoutIt) {
  const Model model = bind_model(complete("gemma3_text"));
  EXPECT_EQ(model.at(Role::key_norm).weight.to_f32(), (std::vector<float>{1, 2}));
  EXPECT_EQ(model.at(Role::key).weight.to_f32().front(), 0);
}

TEST(Binding, ATiedHeadWithABiasGetsTheEmbeddingAsItsOwnMatrix) {
  Checkpoint checkpoint = complete("gptj", R"("rotary_dim": 2)");
  checkpoint.config = std::make_shared<Json>(tiny_config("gptj", R"("rotary_dim": 2, "tie_word_embeddings": true)"));
  std::erase_if(checkpoint.tensors, [](const NamedTensor& named) { return named.name == "lm_head.weight"; });
  checkpoint.tensors.front().tensor = counting({5, 4}, 7);
  const Model tied = bind_model(checkpoint);
  EXPECT_EQ(tied.at(Role::output_head).weight.to_f32().front(), 7);
  EXPECT_TRUE(tied.at(Role::output_head).bias);
  EXPECT_EQ(tied.uses.front().slot, Slot{Role::token_embedding});
}

TEST(Binding, AStoredHeadIsTiedOnlyIfItEqualsTheEmbedding) {
  Checkpoint checkpoint = complete("llama");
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
  Checkpoint checkpoint = complete("llama");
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

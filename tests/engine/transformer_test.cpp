// That the logits are right is tested end to end against transformers. These tests hold what must not change them.
#include "engine/transformer.h"

#include <algorithm>

#include "engine/logits_model.h"
#include "support/every_target.h"
#include "support/random_model.h"

namespace slipway {
namespace {

using Forward = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Forward);

/// The logits of the last passage.
std::vector<float> last_logits(const Model& model, const std::vector<Passage>& passages, std::size_t threads,
                               decltype(&served_logits) make = served_logits) {
  ThreadPool pool{threads};
  const auto runner = make(model, pool);
  runner->start(passages);
  std::vector<float> rows;
  for (const Passage& passage : passages) {
    rows.resize(passage.tokens.size() * model.spec.vocabulary_size);
    runner->next(rows);
  }
  return rows;
}

ModelSpec windowed_spec() {
  ModelSpec spec = rotary_spec();
  spec.sliding_window = 19;
  spec.sliding_layers = {true, false};
  spec.sliding_rotary_base = 100;
  spec.attention_softcap = spec.logit_softcap = 3;
  spec.parallel_mlp = true;
  return spec;
}

TEST_P(Forward, GivesTheSameBitsInPrefillAndDecodeInAnyCompany) {
  const std::vector<Token> tokens = random_tokens(70, 1);
  for (const ModelSpec& spec : {rotary_spec(), learned_spec(), windowed_spec()}) {
    for (const DType dtype : {DType::bf16, DType::q8_0}) {
      const Model model = random_model(spec, dtype);
      const auto alone = last_logits(model, {{tokens}}, 1);
      EXPECT_TRUE(alone == last_logits(model, {{tokens, 70}}, 1));
      EXPECT_TRUE(alone == last_logits(model, {{random_tokens(211, 2), 5}, {random_tokens(9, 3), 8}, {tokens, 21}}, 3));
    }
  }
}

TEST_P(Forward, StreamedF32EqualsResidentFloats) {
  const std::vector<Passage> passages{{random_tokens(20, 1), 4}, {random_tokens(37, 2), 9}};
  for (const ModelSpec& spec : {rotary_spec(), learned_spec()}) {
    const Model model = random_model(spec, DType::f16);
    EXPECT_TRUE(last_logits(model, passages, 2) == last_logits(model, passages, 2, reference_logits));
  }
}

TEST_P(Forward, AgreesWithTheBestTarget) {
  const std::vector<Passage> passages{{random_tokens(70, 1), 3}};
  for (const DType dtype : {DType::f32, DType::q8_0}) {
    const Model model = random_model(rotary_spec(), dtype);
    kernels::use_target(GetParam());
    const auto here = last_logits(model, passages, 1);
    kernels::use_target(kernels::runnable_targets().front());
    const auto best = last_logits(model, passages, 1);
    // SSE2 has no fused multiply-add, and one last bit can move an activation to the next int8 code.
    const double tolerance = GetParam() != "SSE2" ? 0 : dtype == DType::f32 ? 1e-4 : 0.3;
    for (std::size_t i = 0; i < here.size(); ++i) ASSERT_NEAR(here[i], best[i], tolerance);
  }
}

std::vector<float> hidden_states(std::span<const Token> tokens, std::size_t outputs, Mask mask) {
  const Model model = random_model(rotary_spec());
  ThreadPool pool{1};
  Transformer transformer{model.spec, resident_weights(model, pool), pool};
  KvCache cache{model.spec, model.spec.layers, 8};
  BlockTable blocks;
  EXPECT_TRUE(cache.prepare(blocks, 0, tokens.size()));
  const auto hidden = transformer.forward({{{tokens, 0, blocks, outputs}}, mask}, cache);
  return {hidden.data, hidden.data + hidden.rows * hidden.stride};
}

TEST(Transformer, ReturnsOnlyTheWantedRows) {
  const auto tokens = random_tokens(30, 1);
  const auto all = hidden_states(tokens, 30, Mask::causal);
  EXPECT_TRUE(std::ranges::equal(hidden_states(tokens, 2, Mask::causal), std::span{all}.last(2 * 96)));
  EXPECT_TRUE(hidden_states(tokens, 0, Mask::causal).empty());
}

TEST(Transformer, OnlyABidirectionalMaskLetsLaterTokensMatter) {
  const std::vector<Token> one{1, 2, 3};
  const std::vector<Token> other{1, 2, 4};
  EXPECT_EQ(hidden_states(one, 3, Mask::causal)[0], hidden_states(other, 3, Mask::causal)[0]);
  EXPECT_NE(hidden_states(one, 3, Mask::bidirectional)[0], hidden_states(other, 3, Mask::bidirectional)[0]);
}

}  // namespace
}  // namespace slipway

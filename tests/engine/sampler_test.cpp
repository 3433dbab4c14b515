#include "engine/sampler.h"

#include <cmath>

#include "support/errors.h"

namespace slipway {
namespace {

const std::vector<float> five_logits{std::log(0.1F), std::log(0.4F), std::log(0.05F), std::log(0.25F), std::log(0.2F)};

void expect_shares(SamplingOptions options, const std::vector<double>& weights) {
  constexpr int draws = 20000;
  std::vector<int> counts(weights.size());
  for (int draw = 0; draw < draws; ++draw) {
    options.seed = draw / 4;
    ++counts[sample(five_logits, options, draw % 4, {})];
  }
  double total = 0;
  for (const double weight : weights) total += weight;
  for (std::size_t token = 0; token < weights.size(); ++token) {
    const double share = weights[token] / total;
    EXPECT_NEAR(counts[token], share * draws, 4 * std::sqrt(draws * share * (1 - share))) << "token " << token;
  }
}

TEST(Sampler, FollowsTheDistribution) { expect_shares({}, {10, 40, 5, 25, 20}); }
TEST(Sampler, SharpensWithTemperature) { expect_shares({.temperature = 0.5F}, {100, 1600, 25, 625, 400}); }
TEST(Sampler, IsGreedyAtZero) { expect_shares({.temperature = 0}, {0, 1, 0, 0, 0}); }
TEST(Sampler, IsGreedyNearZero) { expect_shares({.temperature = 1e-42F}, {0, 1, 0, 0, 0}); }
TEST(Sampler, KeepsTopK) { expect_shares({.top_k = 2}, {0, 40, 0, 25, 0}); }
TEST(Sampler, AcceptsTopKBeyondTheVocabulary) { expect_shares({.top_k = 99}, {10, 40, 5, 25, 20}); }
TEST(Sampler, KeepsTheTokenThatCrossesTopP) { expect_shares({.top_p = 0.7F}, {0, 40, 0, 25, 20}); }
TEST(Sampler, KeepsOneTokenAtTopPZero) { expect_shares({.top_p = 0}, {0, 1, 0, 0, 0}); }
TEST(Sampler, TakesTopPOfWhatTopKLeft) { expect_shares({.top_k = 3, .top_p = 0.7F}, {0, 40, 0, 25, 0}); }
TEST(Sampler, CutsBelowMinP) { expect_shares({.min_p = 0.2F}, {10, 40, 0, 25, 20}); }
TEST(Sampler, AddsBias) { expect_shares({.logit_bias = {{1, -100}, {2, std::log(4.0F)}}}, {10, 0, 20, 25, 20}); }

TEST(Sampler, CountsPresenceOnceAndFrequencyEachTime) {
  const std::vector<Token> twice{1, 1};  // Token 1 leads token 3 by 0.47.
  EXPECT_EQ(sample(five_logits, {.temperature = 0, .presence_penalty = 0.3F}, 0, twice), 1);
  EXPECT_EQ(sample(five_logits, {.temperature = 0, .presence_penalty = 0.5F}, 0, twice), 3);
  EXPECT_EQ(sample(five_logits, {.temperature = 0, .frequency_penalty = 0.3F}, 0, twice), 3);
}

TEST(Sampler, RefusesNan) {
  EXPECT_TRUE(fails_with(Kind::environment, "NaN", [] { sample(std::vector<float>{0, NAN}, {}, 0, {}); }));
}

TEST(Sampler, OrdersTiesByIndex) {
  EXPECT_EQ(highest(std::vector<float>{1, 3, 2, 3, 2}, 3), (std::vector<Token>{1, 3, 2}));
}

}  // namespace
}  // namespace slipway

#include "kernels/softmax.h"

#include <algorithm>
#include <cmath>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Softmax = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Softmax);

double scalar_log_sum(std::span<const float> logits) {
  double total = 0;
  for (const float logit : logits) total += std::exp(double{logit});
  return std::log(total);
}

TEST_P(Softmax, MeasuresASmallDivergenceOverALargeVocabulary) {
  const auto p = random_values(50257, 1, 3, -100);
  auto q = random_values(p.size(), 2, 0.01F);
  for (std::size_t i = 0; i < p.size(); ++i) q[i] += p[i];
  const double p_sum = scalar_log_sum(p);
  const double q_sum = scalar_log_sum(q);
  double divergence = 0;
  for (std::size_t i = 0; i < p.size(); ++i) divergence += std::exp(p[i] - p_sum) * (p[i] - p_sum - q[i] + q_sum);
  EXPECT_NEAR(log_sum_exp(p), p_sum, 1e-6);
  EXPECT_NEAR(kl_divergence(p, log_sum_exp(p), q, log_sum_exp(q)), divergence, divergence / 100);
  EXPECT_NEAR(kl_divergence(p, p_sum, p, p_sum), 0, 1e-12);
}

TEST_P(Softmax, WeighsByTemperature) {
  const auto logits = random_values(1001, 3, 10);
  std::vector<float> weights(logits.size());
  const double total = softmax_weights(logits, 0.5F, weights);
  const float largest = std::ranges::max(logits);
  double expected_total = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const double expected = std::exp(double{(logits[i] - largest) * 2});
    ASSERT_NEAR(weights[i], expected, expected * 5e-7 + 2e-38);
    expected_total += expected;
  }
  EXPECT_NEAR(total, expected_total, 1e-5);
}

TEST_P(Softmax, FindsTheFirstLargest) {
  std::vector<float> logits(35, -3);
  logits[33] = logits[34] = -1;
  EXPECT_EQ(arg_max(logits), 33U);
}

TEST_P(Softmax, FindsTheFirstAboveAThreshold) {
  std::vector<float> values(35, -3);
  values[33] = values[34] = -1;
  EXPECT_EQ(first_above(values, -3), 33U);
  EXPECT_EQ(first_above(values, -1), 35U);
  EXPECT_EQ(first_above({}, -1), 0U);
}

TEST_P(Softmax, PassesOnNanAndInfinity) {
  const std::vector<float> good(40, 1);
  for (const float bad : {NAN, INFINITY}) {
    auto logits = good;
    logits[17] = bad;
    EXPECT_TRUE(std::isnan(log_sum_exp(logits)));
    EXPECT_TRUE(std::isnan(kl_divergence(good, log_sum_exp(good), logits, log_sum_exp(logits))));
  }
}

}  // namespace
}  // namespace slipway::kernels

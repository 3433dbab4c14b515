#include "measure/perplexity.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/random_values.h"

namespace slipway {
namespace {

TEST(Perplexity, PairingSeparatesWhatTheIntervalsAloneDoNot) {
  const std::vector<float> difficulty = random_values(2048, 1, 2, 6);
  const std::vector<float> noise = random_values(2048, 2, 0.05F);
  const std::vector<double> baseline{difficulty.begin(), difficulty.end()};
  std::vector<double> worse = baseline;
  for (std::size_t i = 0; i < worse.size(); ++i) worse[i] += 0.01 + noise[i];

  EXPECT_LT(perplexity_of(worse).interval->low, perplexity_of(baseline).value);
  const Perplexity ratio = perplexity_ratio(worse, baseline);
  EXPECT_NEAR(ratio.value, perplexity_of(worse).value / perplexity_of(baseline).value, 1e-12);
  EXPECT_GT(ratio.interval->low, 1);
  EXPECT_EQ(perplexity_ratio(baseline, baseline).interval->low, 1);
}

TEST(Perplexity, TheIntervalCoversTheTruthNineteenTimesInTwenty) {
  int covered = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const std::vector<float> losses = random_values(128, seed, 1, 3);
    const Interval interval = *perplexity_of(std::vector<double>{losses.begin(), losses.end()}).interval;
    if (interval.low < std::exp(3) && std::exp(3) < interval.high) ++covered;
  }
  EXPECT_NEAR(covered, 1900, 35);
}

}  // namespace
}  // namespace slipway

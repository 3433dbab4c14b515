#include "arena/sequential_test.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

namespace slipway {
namespace {

/// The share of seeded tests with each outcome, looking after every battle.
std::map<AbOutcome, double> simulated_tests(double wins, double losses, std::uint64_t limit, int runs) {
  std::mt19937_64 random{8};  // NOLINT(bugprone-random-generator-seed)
  std::map<AbOutcome, double> shares;
  for (int run = 0; run < runs; ++run) {
    Results results;
    std::optional<AbOutcome> outcome;
    while (!(outcome = ab_outcome(results, limit))) {
      const double draw = std::ldexp(static_cast<double>(random()), -64);
      ++(draw < wins ? results.wins : draw < wins + losses ? results.losses : results.ties);
    }
    shares[*outcome] += 1.0 / runs;
  }
  return shares;
}

TEST(SequentialTest, EqualModelsAreDeclaredDifferentAtMostOnceIn20) {
  for (const double decided : {1.0, 0.6}) {
    auto shares = simulated_tests(decided / 2, decided / 2, 1000, 4000);
    const double different = shares[AbOutcome::win] + shares[AbOutcome::loss];
    RecordProperty(decided == 1 ? "without_ties" : "with_ties", std::to_string(different));
    EXPECT_LE(different, 0.05);
    EXPECT_GT(different, 0.02) << "the test is more timid than it need be";
  }
}

TEST(SequentialTest, FindsAWinRateOf60Percent) {
  EXPECT_GT(simulated_tests(0.6, 0.4, 1000, 500)[AbOutcome::win], 0.98);
  EXPECT_GT(simulated_tests(0.4, 0.6, 1000, 500)[AbOutcome::loss], 0.98);
}

TEST(SequentialTest, EightStraightWinsDecide) {
  EXPECT_EQ(ab_outcome({.wins = 7, .ties = 50}, 100), std::nullopt);
  EXPECT_EQ(ab_outcome({.wins = 8}, 8), AbOutcome::win);
  EXPECT_EQ(ab_outcome({.losses = 8}, 100), AbOutcome::loss);
  EXPECT_EQ(ab_outcome({.wins = 7, .ties = 93}, 100), AbOutcome::no_difference);
  EXPECT_NEAR(anytime_p_value({.wins = 8}), 9.0 / 256, 1e-12);
}

TEST(SequentialTest, TheIntervalLeavesOutOneHalfJustWhenTheTestDecides) {
  EXPECT_FALSE(anytime_win_rate({.ties = 3}));
  for (std::uint64_t wins = 0; wins <= 60; ++wins) {
    const Results results{wins, 60 - wins};
    const WinRate rate = *anytime_win_rate(results);
    EXPECT_EQ(rate.low > 0.5 || rate.high < 0.5, ab_outcome(results, 100).has_value()) << wins;
    EXPECT_TRUE(rate.low <= rate.value && rate.value <= rate.high) << wins;
  }
}

}  // namespace
}  // namespace slipway

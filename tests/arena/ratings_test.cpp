#include "arena/ratings.h"

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <thread>

#include "arena/live_ratings.h"
#include "arena/pair_choice.h"

namespace slipway {
namespace {

Tally tally_of_models(std::size_t count) {
  Tally tally;
  for (std::size_t i = 0; i < count; ++i) tally.enter(std::to_string(i));
  return tally;
}

Outcome played(double lead, std::mt19937_64& random) {
  return std::bernoulli_distribution{win_chance(lead)}(random) ? Outcome::model_a : Outcome::model_b;
}

TEST(Ratings, TwoModelsMatchTheClosedForm) {
  Tally tally = tally_of_models(2);
  tally.add(0, 1, Outcome::model_a, 7000);
  tally.add(1, 0, Outcome::model_a, 2000);
  tally.add(0, 1, Outcome::tie, 1000);
  const Ratings ratings{tally};
  const double lead = 400 * std::log10(3.0);
  const double margin = 1.96 * elo_scale / std::sqrt(10'000 * 0.75 * 0.25);
  EXPECT_NEAR(ratings.rating(0).value, 1000 + lead / 2, 0.01);
  EXPECT_NEAR(ratings.rating(0).high - ratings.rating(0).value, margin / 2, 0.01);
  const Anchor anchor{1, 1500};
  EXPECT_NEAR(ratings.rating(0, anchor).low, 1500 + lead - margin, 0.01);
  EXPECT_EQ(ratings.rating(1, anchor).low, 1500);
  EXPECT_EQ(ratings.rating(1, anchor).high, 1500);
}

TEST(Ratings, ALadderOfSweepsSettlesInOrder) {
  for (const std::uint64_t count : {1, 1'000'000}) {
    Tally tally = tally_of_models(150);
    for (std::size_t i = 1; i < tally.models(); ++i) tally.add(i, i - 1, Outcome::model_a, count);
    const Ratings ratings{tally};
    for (std::size_t i = 1; i < tally.models(); ++i) {
      ASSERT_GE(ratings.rating(i).value, ratings.rating(i - 1).value - 1e-3);
      ASSERT_TRUE(std::isfinite(ratings.rating(i).high));
    }
    EXPECT_GT(ratings.rating(149).value, ratings.rating(0).value + 1000);
  }
}

TEST(Ratings, IntervalsCoverTheTruth95TimesIn100) {
  const std::array strengths{-1.0, -0.4, -0.1, 0.3, 1.2};
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed)
  constexpr int runs = 400;
  int covered = 0;
  for (int run = 0; run < runs; ++run) {
    Tally tally = tally_of_models(strengths.size());
    for (std::size_t battle = 0; battle < 300; ++battle) {
      const std::size_t one = battle % 5;
      const std::size_t two = (one + 1 + random() % 4) % 5;
      tally.add(one, two, played(strengths.at(one) - strengths.at(two), random));
    }
    const Ratings ratings{tally};
    for (std::size_t model = 0; model < strengths.size(); ++model) {
      const double truth = mean_rating + elo_scale * strengths.at(model);
      covered += ratings.rating(model).low < truth && truth < ratings.rating(model).high ? 1 : 0;
    }
  }
  EXPECT_NEAR(covered / (5.0 * runs), 0.95, 0.02);
}

TEST(PairChoice, LinksGroupsThatNeverMet) {
  Tally tally = tally_of_models(4);
  tally.add(0, 1, Outcome::tie, 50);
  tally.add(2, 3, Outcome::tie, 50);
  const Ratings ratings{tally};
  ASSERT_EQ(ratings.groups(), 2);
  std::mt19937_64 random{2};  // NOLINT(bugprone-random-generator-seed)
  const std::array<std::size_t, 4> models{0, 1, 2, 3};
  for (int i = 0; i < 50; ++i) {
    const auto [one, two] = choose_pair(ratings, models, random);
    EXPECT_NE(one / 2, two / 2);
  }
}

TEST(PairChoice, NarrowsANewcomersIntervalFasterThanChance) {
  const auto width_after_battles = [](bool chosen) {
    Tally tally = tally_of_models(10);
    for (std::size_t i = 1; i < 9; ++i) tally.add(i, i - 1, Outcome::tie, 2000);
    std::vector<std::size_t> models(10);
    std::ranges::iota(models, 0);
    std::mt19937_64 random{3};  // NOLINT(bugprone-random-generator-seed)
    for (int battle = 0; battle < 100; ++battle) {
      auto [one, two] = choose_pair(Ratings{tally}, models, random);
      if (!chosen) {
        one = random() % 10;
        two = (one + 1 + random() % 9) % 10;
      }
      tally.add(one, two, played(0, random));
    }
    const Rating newcomer = Ratings{tally}.rating(9);
    return newcomer.high - newcomer.low;
  };
  EXPECT_LT(width_after_battles(true), 0.6 * width_after_battles(false));
}

TEST(LiveRatings, AFewModelsAreAlwaysUpToDate) {
  LiveRatings live;
  const std::array<std::string, 2> names{"a", "unknown"};
  EXPECT_FALSE(live.look_up(names).first[0].rating);
  live.add("a", "b", Outcome::model_a);
  const auto [standings, summary] = live.look_up(names);
  EXPECT_GT(standings[0].rating->value, mean_rating);
  EXPECT_FALSE(standings[1].rating);
  EXPECT_EQ(summary.rated_battles, 1);
}

TEST(LiveRatings, ManyModelsCatchUpInTheBackground) {
  LiveRatings live;
  for (std::size_t i = 0; i < max_models_fitted_at_once; ++i) live.add("hub", std::to_string(i), Outcome::tie);
  const std::array<std::string, 1> names{"new"};
  live.look_up(names);
  live.add("new", "hub", Outcome::model_a, 5);
  EXPECT_EQ(live.look_up(names).first[0].results.wins, 5);
  for (int wait = 0; wait < 30'000 && !live.look_up(names).first[0].rating; ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  const auto [standings, summary] = live.look_up(names);
  ASSERT_TRUE(standings[0].rating);
  EXPECT_GT(standings[0].rating->value, mean_rating + 100);
  EXPECT_EQ(summary.rated_battles, summary.battles);
}

}  // namespace
}  // namespace slipway

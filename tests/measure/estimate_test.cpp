#include "measure/estimate.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace slipway {
namespace {

TEST(Estimate, RunsOfOneGiveTheUsualStandardError) {
  const auto estimate = estimate_mean(std::vector<double>{1, 2, 3, 6}, 1);
  EXPECT_DOUBLE_EQ(estimate->value, 3);
  EXPECT_DOUBLE_EQ(*estimate->standard_error, std::sqrt(14.0 / 3 / 4));
}

TEST(Estimate, RepeatsWithinARunAddNoCertainty) {
  EXPECT_DOUBLE_EQ(*estimate_mean(std::vector<double>{1, 1, 2, 2, 3, 3, 6, 6}, 2)->standard_error,
                   *estimate_mean(std::vector<double>{1, 2, 3, 6}, 1)->standard_error);
}

TEST(Estimate, TheIntervalIsStudents) {
  for (const auto& [count, percentile] : {std::pair{2, 12.706}, {5, 2.776}, {6, 2.571}, {31, 2.042}, {1001, 1.962}}) {
    std::vector<double> series(count);
    series[0] = 1;
    const auto [mean, standard_error] = *estimate_mean(series, 1);
    EXPECT_NEAR((mean_interval(series, 1)->high - mean) / *standard_error, percentile, 0.004);
    EXPECT_NEAR((mean - mean_interval(series, 1)->low) / *standard_error, percentile, 0.004);
  }
}

TEST(Estimate, WhatCannotBeToldIsAbsent) {
  EXPECT_FALSE(estimate_mean({}, 2));
  EXPECT_FALSE(estimate_mean(std::vector<double>{1, 2, 3}, 2)->standard_error);
  EXPECT_FALSE(mean_interval(std::vector<double>{1, 2, 3}, 2));
  EXPECT_FALSE(exponential({1}).standard_error);
}

}  // namespace
}  // namespace slipway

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

TEST(Estimate, WhatCannotBeToldIsAbsent) {
  EXPECT_FALSE(estimate_mean({}, 2));
  EXPECT_FALSE(estimate_mean(std::vector<double>{1, 2, 3}, 2)->standard_error);
  EXPECT_FALSE(exponential({1}).standard_error);
}

}  // namespace
}  // namespace slipway

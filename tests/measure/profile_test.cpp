#include "measure/profile.h"

#include <gtest/gtest.h>

namespace slipway {
namespace {

LoadTestResult profile_level(std::size_t requests_a_second, double latency_s) {
  return {.requests = requests_a_second, .seconds = 1, .latencies_s = std::vector(requests_a_second, latency_s)};
}

TEST(Profile, ThroughputIsInterpolatedBetweenTheLevelsAroundTheTarget) {
  const std::vector levels{profile_level(1, 1), profile_level(2, 3), profile_level(4, 5)};
  EXPECT_DOUBLE_EQ(*throughput_at(levels, 3.7), 2.7);
  EXPECT_DOUBLE_EQ(*throughput_at(levels, 1), 1);
  EXPECT_DOUBLE_EQ(*throughput_at(levels, 5), 4);
}

TEST(Profile, NothingIsExtrapolated) {
  const std::vector levels{profile_level(1, 1), profile_level(2, 3)};
  EXPECT_EQ(throughput_at(levels, 0.9), std::nullopt);
  EXPECT_EQ(throughput_at(levels, 3.7), std::nullopt);
}

TEST(Profile, ALevelWithFailuresDoesNotCount) {
  std::vector levels{profile_level(1, 1), profile_level(2, 3)};
  ++levels[1].requests;
  EXPECT_EQ(throughput_at(levels, 2), std::nullopt);
}

}  // namespace
}  // namespace slipway

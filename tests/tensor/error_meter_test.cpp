#include "tensor/error_meter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace slipway {
namespace {

TEST(ErrorMeter, AddsUpItsPieces) {
  ErrorMeter meter;
  EXPECT_FALSE(meter.result());
  meter.add(std::vector<float>{6, 0, 0}, std::vector<float>{3, 0, 0});
  meter.add(std::vector<float>{-8}, std::vector<float>{-4});
  const QuantizationError error = meter.result().value();
  EXPECT_EQ(error.rms, 2.5);
  EXPECT_EQ(error.relative_rms, 0.5);
  EXPECT_EQ(error.max_abs, 4);
}

TEST(ErrorMeter, GivesTheSameBitsInAnyOrder) {
  std::vector<float> squares(1000, 1e-8F);
  squares.front() = 1e9F;
  const auto rms = [&] {
    ErrorMeter meter;
    for (const float square : squares) meter.add({1, square, 0}, 1);
    return meter.result().value().rms;
  };
  const double forward = rms();
  std::ranges::reverse(squares);
  EXPECT_EQ(rms(), forward);
}

TEST(ErrorMeter, ReportsNothingOnceSquaresOverflow) {
  ErrorMeter meter;
  meter.add(std::vector<float>{1e30F}, std::vector<float>{1e30F});
  EXPECT_FALSE(meter.result());
}

}  // namespace
}  // namespace slipway

#include "kernels/low_rank.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

class LowRank : public OnEveryTarget {};
SLIPWAY_ON_EVERY_TARGET(LowRank);

TEST_P(LowRank, GivesTheBitsOfScalarCodeAndTouchesNothingElse) {
  constexpr std::size_t stride = 150;
  constexpr float scale = 0.37F;
  for (const std::size_t rank : {1, 16, 37}) {
    for (const std::size_t rows : {1, 2, 3, 4, 5, 13}) {
      for (const std::size_t columns : {1, 7, 64, 147}) {
        const std::vector<float> left = random_values(rows * rank, 1);
        const std::vector<float> right = random_values(rank * stride, 2);
        std::vector<float> values = random_values((rows + 1) * stride, 3);
        std::vector<float> expected = values;
        for (std::size_t i = 0; i < rows * columns; ++i) {
          const std::size_t row = i / columns;
          const std::size_t column = i % columns;
          float sum = 0;
          for (std::size_t k = 0; k < rank; ++k) sum = std::fma(left[row * rank + k], right[k * stride + column], sum);
          expected[row * stride + column] += sum * scale;
        }
        add_low_rank({left.data(), rows, rank, rank}, {right.data(), rank, columns, stride}, scale,
                     {values.data(), rows, columns, stride});
        ASSERT_EQ(values, expected) << rows << " x " << columns << " at rank " << rank;
      }
    }
  }
}

float multiply_add(float a, float b, float c) {
  const float left[] = {1, a};
  const float right[] = {c, b};
  float value = 0;
  add_low_rank({left, 1, 2, 2}, {right, 2, 1, 1}, 1, {&value, 1, 1, 1});
  return value;
}

TEST_P(LowRank, FusesExactlyWhereRoundingThroughDoublesWouldNot) {
  // The product is halfway between two floats, and the addend is too small for a double to keep.
  constexpr float factor = 1 + 0x1p-12F;
  for (const float sign : {1.0F, -1.0F}) {
    EXPECT_EQ(multiply_add(sign * factor, factor, sign * 0x1p-80F), sign * (1 + 0x1p-11F + 0x1p-23F));
    EXPECT_EQ(multiply_add(sign * factor, factor, sign * -0x1p-80F), sign * (1 + 0x1p-11F));
    EXPECT_EQ(multiply_add(sign * (1 + 0x1p-23F), 1.5F, sign * -0x1p-80F), sign * (1.5F + 0x1p-23F));
  }
}

TEST_P(LowRank, KeepsSpecialValues) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(multiply_add(infinity, -2, 1), -infinity);
  EXPECT_EQ(multiply_add(3e38F, 2, 0), infinity);
  EXPECT_EQ(multiply_add(3e38F, 2, -3e38F), 3e38F);
  EXPECT_EQ(multiply_add(0x1p-75F, 0x1p-74F, 0x1p-149F), 0x1p-148F);
  EXPECT_TRUE(std::isnan(multiply_add(infinity, 0, 1)));
}

}  // namespace
}  // namespace slipway::kernels

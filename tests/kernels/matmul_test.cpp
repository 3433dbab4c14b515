#include "kernels/matmul.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "support/every_target.h"
#include "support/products.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Matmul = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Matmul);

PackedWeights stored_as(WeightFormat format, std::size_t inputs, std::vector<float> values) {
  const std::size_t row_bytes = PackedMatrix::bytes_needed(format, group_outputs, inputs) / group_outputs;
  std::vector<std::byte> stored(values.size() / inputs * row_bytes);
  const auto round_trip = [&](auto encode, auto decode) {
    encode(values, stored);
    decode(stored, values);
  };
  if (format == WeightFormat::f32) std::memcpy(stored.data(), values.data(), stored.size());
  if (format == WeightFormat::f16) round_trip(encode_f16, decode_f16);
  if (format == WeightFormat::bf16) round_trip(encode_bf16, decode_bf16);
  if (format == WeightFormat::q8_0) round_trip(encode_q8_0, decode_q8_0);
  return {format, inputs, stored, std::move(values)};
}

constexpr WeightFormat all_formats[] = {WeightFormat::f32, WeightFormat::f16, WeightFormat::bf16, WeightFormat::q8_0};

TEST_P(Matmul, MatchesTheScalarProduct) {
  constexpr std::size_t outputs = 70;
  for (const WeightFormat format : all_formats) {
    const std::size_t inputs = format == WeightFormat::q8_0 ? 160 : 77;
    const PackedWeights weights = stored_as(format, inputs, random_values(outputs * inputs, 1));
    for (std::size_t rows = 1; rows <= 13; ++rows) {
      std::vector<float> input = random_values(rows * inputs, 2);
      std::fill_n(input.begin(), 32, 0.0F);
      const std::vector<float> result = weights.times(input);
      if (format == WeightFormat::q8_0) input = rounded_to_int8(input);
      for (std::size_t i = 0; i < result.size(); ++i) {
        double sum = 0;
        for (std::size_t k = 0; k < inputs; ++k)
          sum += double{input[i / outputs * inputs + k]} * weights.values[i % outputs * inputs + k];
        ASSERT_NEAR(result[i], sum, 5e-5) << "format " << static_cast<int>(format) << ", rows " << rows;
      }
    }
  }
}

TEST_P(Matmul, GivesARowTheSameBitsInAnyBatch) {
  for (const WeightFormat format : all_formats) {
    const PackedWeights weights = stored_as(format, 96, random_values(64 * 96, 3));
    const std::vector<float> input = random_values(17 * 96, 4);
    const std::vector<float> together = weights.times(input);
    for (std::size_t row = 0; row < 17; ++row) {
      const std::vector<float> alone = weights.times(std::span{input}.subspan(row * 96, 96));
      ASSERT_TRUE(std::ranges::equal(alone, std::span{together}.subspan(row * 64, 64))) << row;
    }
  }
}

TEST_P(Matmul, IsExactOnTheLargestCodesWithAnySigns) {
  std::seed_seq seed{1};
  std::mt19937 random{seed};
  std::vector<std::byte> stored;
  std::vector<float> codes;
  for (std::size_t output = 0; output < group_outputs; ++output) {
    stored.insert(stored.end(), {std::byte{0}, std::byte{0x3C}});  // A scale of 1.
    for (std::size_t k = 0; k < 32; ++k) {
      // No quantizer writes -128, which cannot be negated, but a file may hold it.
      const int code = std::array{-128, 127, -127, 0, -1}[output < 2 ? output : random() % 5];
      stored.push_back(static_cast<std::byte>(code));
      codes.push_back(static_cast<float>(code));
    }
  }
  const PackedWeights weights{WeightFormat::q8_0, 32, stored, codes};
  for (const std::size_t rows : {1, 3, 6, 7, 8, 50}) {
    std::vector<float> input(rows * 32);
    for (std::size_t i = 0; i < input.size(); ++i) {
      input[i] = std::array{-127.0F, 127.0F, 0.0F, -1.0F}[i < 64 ? i / 32 : random() % 4];
    }
    const std::vector<float> result = weights.times(input);
    for (std::size_t i = 0; i < result.size(); ++i) {
      const auto row = std::span{input}.subspan(i / group_outputs * 32, 32);
      const float dot = std::inner_product(row.begin(), row.end(), &codes[i % group_outputs * 32], 0.0F);
      ASSERT_EQ(result[i], dot * (127 * (1.0F / 127))) << rows << " rows, result " << i;
    }
  }
}

TEST_P(Matmul, PassesOnNan) {
  for (const WeightFormat format : all_formats) {
    std::vector<float> input(64, 1);
    input[40] = NAN;
    EXPECT_TRUE(std::isnan(stored_as(format, 64, random_values(64, 5)).times(input)[0]));
  }
}

TEST_P(Matmul, UnpacksEveryRow) {
  for (const WeightFormat format : all_formats) {
    const PackedWeights weights = stored_as(format, 64, random_values(70 * 64, 6));
    EXPECT_EQ(weights.unpacked(), weights.values);
  }
}

}  // namespace
}  // namespace slipway::kernels

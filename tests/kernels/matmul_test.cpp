#include "kernels/matmul.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Matmul = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Matmul);

/// Weights in a stored format, packed, and as the values that the format keeps.
struct TestWeights {
  TestWeights(WeightFormat format, std::size_t inputs, std::vector<float> original)
      : values{std::move(original)},
        memory{PackedMatrix::bytes_needed(format, values.size() / inputs, inputs), Pages::Use::dense},
        matrix{format, values.size() / inputs, inputs, memory.data()} {
    const std::size_t row_bytes = PackedMatrix::bytes_needed(format, group_outputs, inputs) / group_outputs;
    std::vector<std::byte> stored(matrix.outputs() * row_bytes);
    const auto round_trip = [&](auto encode, auto decode) {
      encode(values, stored);
      decode(stored, values);
    };
    if (format == WeightFormat::f32) std::memcpy(stored.data(), values.data(), stored.size());
    if (format == WeightFormat::f16) round_trip(encode_f16, decode_f16);
    if (format == WeightFormat::bf16) round_trip(encode_bf16, decode_bf16);
    if (format == WeightFormat::q8_0) round_trip(encode_q8_0, decode_q8_0);
    for (std::size_t first = 0; first < matrix.outputs(); first += group_outputs) {
      const std::size_t rows = std::min(group_outputs, matrix.outputs() - first);
      matrix.pack(first / group_outputs, std::span{stored}.subspan(first * row_bytes, rows * row_bytes));
    }
  }

  std::vector<float> times(std::span<const float> input) const {
    const std::size_t rows = input.size() / matrix.inputs();
    Operand operand;
    operand.reset(rows, {&matrix});
    operand.set(0, 0, {input.data(), rows, matrix.inputs(), matrix.inputs()});
    const Pages tile{rows * group_outputs * sizeof(float), Pages::Use::dense};
    std::vector<float> result(rows * matrix.outputs());
    for (std::size_t output = 0; output < matrix.outputs(); ++output) {
      const std::size_t lane = output % group_outputs;
      if (lane == 0) operand.multiply(0, matrix, output / group_outputs, {tile.data<float>(), rows * group_outputs});
      for (std::size_t row = 0; row < rows; ++row) {
        result[row * matrix.outputs() + output] = tile.data<float>()[row * group_outputs + lane];
      }
    }
    return result;
  }

  std::vector<float> values;
  Pages memory;
  PackedMatrix matrix;
};

constexpr WeightFormat all_formats[] = {WeightFormat::f32, WeightFormat::f16, WeightFormat::bf16, WeightFormat::q8_0};

/// What the quantized product sees of its activations.
std::vector<float> rounded_to_int8(std::vector<float> values) {
  for (std::size_t first = 0; first < values.size(); first += 32) {
    const auto block = std::span{values}.subspan(first, 32);
    float largest = 0;
    for (const float value : block) largest = std::max(largest, std::abs(value));
    const float scale = largest * (1.0F / 127);
    for (float& value : block) value = largest == 0 ? 0 : std::nearbyint(value * (1 / scale)) * scale;
  }
  return values;
}

TEST_P(Matmul, MatchesTheScalarProduct) {
  constexpr std::size_t outputs = 70;
  for (const WeightFormat format : all_formats) {
    const std::size_t inputs = format == WeightFormat::q8_0 ? 160 : 77;
    const TestWeights weights{format, inputs, random_values(outputs * inputs, 1)};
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
    const TestWeights weights{format, 96, random_values(64 * 96, 3)};
    const std::vector<float> input = random_values(17 * 96, 4);
    const std::vector<float> together = weights.times(input);
    for (std::size_t row = 0; row < 17; ++row) {
      const std::vector<float> alone = weights.times(std::span{input}.subspan(row * 96, 96));
      ASSERT_TRUE(std::ranges::equal(alone, std::span{together}.subspan(row * 64, 64))) << row;
    }
  }
}

TEST_P(Matmul, DoesNotSaturateOnTheLargestCodes) {
  const TestWeights weights{WeightFormat::q8_0, 32, std::vector<float>(32, 127)};
  EXPECT_NEAR(weights.times(std::vector<float>(32, -127))[0], -32.0 * 127 * 127, 1);
}

TEST_P(Matmul, PassesOnNan) {
  for (const WeightFormat format : all_formats) {
    std::vector<float> input(64, 1);
    input[40] = NAN;
    EXPECT_TRUE(std::isnan(TestWeights(format, 64, random_values(64, 5)).times(input)[0]));
  }
}

TEST_P(Matmul, UnpacksEveryRow) {
  for (const WeightFormat format : all_formats) {
    const TestWeights weights{format, 64, random_values(70 * 64, 6)};
    std::vector<float> unpacked(weights.values.size());
    for (std::size_t row = 0; row < 70; ++row)
      weights.matrix.unpack_row(row, std::span{unpacked}.subspan(row * 64, 64));
    EXPECT_EQ(unpacked, weights.values);
  }
}

}  // namespace
}  // namespace slipway::kernels

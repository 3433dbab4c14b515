// The weights are random bytes, so every code and multiplier occurs. Their values are what the decoders say.
#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/block_codecs.h"
#include "support/every_target.h"
#include "support/products.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using NarrowMatmul = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(NarrowMatmul);

struct NarrowType {
  WeightFormat format;
  void (*decode)(std::span<const std::byte>, std::span<float>);
  std::size_t block_values;
  std::size_t block_bytes;
  std::size_t first_factor_byte;
  std::size_t factors;
};

constexpr NarrowType narrow_types[] = {
    {WeightFormat::q4_0, decode_q4_0, 32, 18, 0, 1},     {WeightFormat::q4_1, decode_q4_1, 32, 20, 0, 2},
    {WeightFormat::q5_0, decode_q5_0, 32, 22, 0, 1},     {WeightFormat::q5_1, decode_q5_1, 32, 24, 0, 2},
    {WeightFormat::q4_k, decode_q4_k, 256, 144, 0, 2},   {WeightFormat::q5_k, decode_q5_k, 256, 176, 0, 2},
    {WeightFormat::q6_k, decode_q6_k, 256, 210, 208, 1},
};

// Three super-blocks are one panel and a half, and 70 outputs one group and a little.
constexpr std::size_t narrow_inputs = 768;
constexpr std::size_t narrow_outputs = 70;

PackedWeights narrow_weights(const NarrowType& type, bool largest_codes = false) {
  std::vector<float> values(narrow_outputs * narrow_inputs);
  const std::size_t blocks = values.size() / type.block_values;
  std::vector<std::byte> stored(blocks * type.block_bytes, std::byte{0xFF});
  std::mt19937 engine{type.block_bytes};
  if (!largest_codes) std::ranges::generate(stored, [&] { return static_cast<std::byte>(engine()); });
  const std::vector<float> factors = random_values(blocks * type.factors, 1, 0.001F);
  for (std::size_t block = 0; block < blocks; ++block) {
    encode_f16(std::span{factors}.subspan(block * type.factors, type.factors),
               std::span{stored}.subspan(block * type.block_bytes + type.first_factor_byte, 2 * type.factors));
  }
  type.decode(stored, values);
  return {type.format, narrow_inputs, stored, values};
}

void expect_scalar_product(const PackedWeights& weights, const std::vector<float>& input) {
  const std::vector<float> result = weights.times(input);
  const std::vector<float> seen = rounded_to_int8(input);
  for (std::size_t i = 0; i < result.size(); ++i) {
    double sum = 0;
    double magnitudes = 0;
    for (std::size_t k = 0; k < narrow_inputs; ++k) {
      const double term =
          double{seen[i / narrow_outputs * narrow_inputs + k]} * weights.values[i % narrow_outputs * narrow_inputs + k];
      sum += term;
      magnitudes += std::abs(term);
    }
    ASSERT_NEAR(result[i], sum, 2e-6 * magnitudes) << "format " << static_cast<int>(weights.matrix.format());
  }
}

TEST_P(NarrowMatmul, MatchesTheScalarProduct) {
  for (const NarrowType& type : narrow_types) {
    for (const std::size_t rows : {1, 8})
      expect_scalar_product(narrow_weights(type), random_values(rows * narrow_inputs, 2));
  }
}

TEST_P(NarrowMatmul, DoesNotOverflowOnTheLargestCodes) {
  for (const NarrowType& type : narrow_types) {
    for (const float value : {-1.0F, 1.0F})
      expect_scalar_product(narrow_weights(type, true), std::vector<float>(narrow_inputs, value));
  }
}

TEST_P(NarrowMatmul, GivesARowTheSameBitsInAnyBatch) {
  const std::vector<float> input = random_values(13 * narrow_inputs, 4);
  for (const NarrowType& type : narrow_types) {
    const PackedWeights weights = narrow_weights(type);
    std::vector<float> alone;
    for (std::size_t rows = 1; rows <= 13; ++rows) {
      const std::span<const float> batch = std::span{input}.first(rows * narrow_inputs);
      std::ranges::copy(weights.times(batch.last(narrow_inputs)), std::back_inserter(alone));
      ASSERT_EQ(weights.times(batch), alone) << rows;
    }
  }
}

TEST_P(NarrowMatmul, PassesOnNan) {
  std::vector<float> input(narrow_inputs, 1);
  input[40] = NAN;
  for (const NarrowType& type : narrow_types) EXPECT_TRUE(std::isnan(narrow_weights(type).times(input)[0]));
}

TEST_P(NarrowMatmul, UnpacksEveryRow) {
  for (const NarrowType& type : narrow_types) {
    const PackedWeights weights = narrow_weights(type);
    EXPECT_TRUE(weights.unpacked() == weights.values) << static_cast<int>(type.format);
  }
}

}  // namespace
}  // namespace slipway::kernels

#include "kernels/block_codecs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <random>
#include <vector>

#include "kernels/block_layouts.h"
#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using BlockCodecs = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(BlockCodecs);

struct BlockCodec {
  const char* name;
  std::size_t block_values;
  std::size_t block_bytes;
  decltype(&decode_q4_0) decode;
  decltype(&encode_q4_0) encode;
  double ggml_error;  ///< The RMS error of ggml's own quantizer on standard normal values.
  float reach;        ///< The largest magnitude that its scales cover.

  std::vector<std::byte> encoded(std::span<const float> values) const {
    std::vector<std::byte> bytes(values.size() / block_values * block_bytes);
    encode(values, bytes);
    return bytes;
  }

  std::vector<float> restored(std::span<const float> values) const {
    std::vector<float> result(values.size());
    decode(encoded(values), result);
    return result;
  }

  double rms_error(std::span<const float> values) const {
    const std::vector<float> result = restored(values);
    double squares = 0;
    for (std::size_t i = 0; i < values.size(); ++i) squares += std::pow(double{result[i]} - values[i], 2);
    return std::sqrt(squares / static_cast<double>(values.size()));
  }
};

constexpr BlockCodec block_codecs[] = {
    {"q4_0", 32, sizeof(BlockQ40), decode_q4_0, encode_q4_0, 0.0859, 65504 * 8},
    {"q5_0", 32, sizeof(BlockQ50), decode_q5_0, encode_q5_0, 0.0427, 65504 * 16},
    {"q5_1", 32, sizeof(BlockQ51), decode_q5_1, encode_q5_1, 0.0378, 65504},
    {"q4_k", 256, sizeof(BlockQ4K), decode_q4_k, encode_q4_k, 0.0713, 65504 * 63},
    {"q5_k", 256, sizeof(BlockQ5K), decode_q5_k, encode_q5_k, 0.0361, 65504 * 63},
    {"q6_k", 256, sizeof(BlockQ6K), decode_q6_k, encode_q6_k, 0.0177, 65504.0F * 32 * 127},
};

/// Runs of 32 that are zeros of either sign, constant, one-sided, full of ties, or of any size from subnormal to huge.
std::vector<float> awkward_block_values(unsigned seed) {
  std::vector<float> values = random_values(256 * 301, seed);
  std::mt19937 engine{seed + 1};
  for (std::size_t first = 0; first < values.size(); first += 32) {
    const auto kind = engine() % 6;
    const float size = std::ldexp(1.0F, static_cast<int>(first / 256 % 180 + engine() % 6) - 150);
    for (float& value : std::span{values}.subspan(first, 32)) {
      const float choices[] = {std::copysign(0.0F, value), -1, 1, std::abs(value), std::round(value * 4), value};
      value = choices[kind] * size;
    }
  }
  return values;
}

template <typename Work>
auto on_last_target(const Work& work) {
  use_target(runnable_targets().back());
  return work();
}

TEST_P(BlockCodecs, LoseLessThanGgmlAtAnyUsualScale) {
  for (const float deviation : {0.002F, 1.0F, 1000.0F}) {
    const std::vector<float> values = random_values(65536, 1, deviation);
    for (const BlockCodec& codec : block_codecs) {
      EXPECT_LT(codec.rms_error(values) / deviation, codec.ggml_error) << codec.name << " at " << deviation;
    }
  }
}

TEST_P(BlockCodecs, KeepWeightsWhoseUnitIsSubnormal) {
  const std::vector<float> values = random_values(8192, 1, 1e-5F);
  for (const BlockCodec& codec : block_codecs) {
    EXPECT_LT(codec.rms_error(values) / 1e-5, 1.3 * codec.ggml_error) << codec.name;
  }
}

TEST_P(BlockCodecs, KeepZerosAndConstants) {
  for (const BlockCodec& codec : block_codecs) {
    for (const float value : {0.0F, 0.37F, -0.37F, codec.reach, -codec.reach}) {
      EXPECT_LE(codec.rms_error(std::vector(256, value)), 0.002 * std::abs(value)) << codec.name << " of " << value;
    }
  }
}

TEST_P(BlockCodecs, StayFiniteOnAwkwardValues) {
  const std::vector<float> values = awkward_block_values(2);
  for (const BlockCodec& codec : block_codecs) {
    const std::vector<float> restored = codec.restored(values);
    for (std::size_t first = 0; first < values.size(); first += 256) {
      const float largest = std::abs(std::ranges::max(std::span{values}.subspan(first, 256), {}, fabsf));
      for (std::size_t i = first; i < first + 256; ++i) {
        ASSERT_TRUE(std::isfinite(restored[i])) << codec.name << " at " << i;
        if (largest > codec.reach) continue;
        ASSERT_NEAR(restored[i], values[i], 0.25 * largest + 1e-6) << codec.name << " at " << i;
      }
    }
  }
}

TEST_P(BlockCodecs, EncodeTheSameBytesOnEveryTargetAndInAnyPieces) {
  std::vector<float> values = awkward_block_values(2);
  std::ranges::copy(random_values(256 * 200, 4), std::back_inserter(values));
  for (const BlockCodec& codec : block_codecs) {
    const auto expected = on_last_target([&] { return codec.encoded(values); });
    use_target(GetParam());
    EXPECT_TRUE(codec.encoded(values) == expected) << codec.name;
    std::vector<std::byte> unaligned(codec.block_bytes + 1);
    for (std::size_t b = 0; b < values.size() / codec.block_values; b += 7) {
      codec.encode(std::span{values}.subspan(b * codec.block_values, codec.block_values),
                   std::span{unaligned}.subspan(1));
      ASSERT_EQ(std::memcmp(&unaligned[1], &expected[b * codec.block_bytes], codec.block_bytes), 0) << codec.name;
    }
  }
}

TEST_P(BlockCodecs, DecodeAnyBytesToTheSameValuesOnEveryTarget) {
  std::vector<BlockCodec> codecs{std::begin(block_codecs), std::end(block_codecs)};
  codecs.insert(codecs.end(), {{"q4_1", 32, sizeof(BlockQ41), decode_q4_1},
                               {"q2_k", 256, sizeof(BlockQ2K), decode_q2_k},
                               {"q3_k", 256, sizeof(BlockQ3K), decode_q3_k}});
  for (const BlockCodec& codec : codecs) {
    std::mt19937 engine{static_cast<unsigned>(codec.block_bytes)};
    std::vector<std::byte> bytes(200 * codec.block_bytes);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
    std::vector<float> expected(200 * codec.block_values);
    std::vector<float> values(expected.size());
    on_last_target([&] { codec.decode(bytes, expected); });
    use_target(GetParam());
    codec.decode(bytes, values);
    EXPECT_TRUE(std::ranges::equal(values, expected, [](float a, float b) {
      return a == b || (std::isnan(a) && std::isnan(b));
    })) << codec.name;
  }
}

TEST_P(BlockCodecs, FavourAnImportantValue) {
  constexpr std::size_t favoured = 147;
  std::vector<float> importance(256, 1);
  importance[favoured] = 200;
  double weighted_squares = 0;
  double plain_squares = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::vector<float> values = random_values(256, seed);
    values[favoured] = 1.5F;
    std::vector<std::byte> block(sizeof(BlockQ6K));
    std::vector<std::byte> expected(block.size());
    on_last_target([&] { encode_weighted_q6_k(values, importance, expected); });
    use_target(GetParam());
    encode_weighted_q6_k(values, importance, block);
    ASSERT_TRUE(block == expected);
    std::vector<float> restored(256);
    decode_q6_k(block, restored);
    weighted_squares += std::pow(restored[favoured] - 1.5, 2);
    plain_squares += std::pow(block_codecs[5].restored(values)[favoured] - 1.5, 2);
  }
  EXPECT_LT(weighted_squares, plain_squares / 5);
}

}  // namespace
}  // namespace slipway::kernels

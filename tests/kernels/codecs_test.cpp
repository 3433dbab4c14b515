#include "kernels/codecs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Codecs = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Codecs);

float half_value(std::uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
float brain_value(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

struct HalfFormat {
  float (*value)(std::uint16_t);
  decltype(&decode_f16) decode;
  decltype(&encode_f16) encode;
  std::uint16_t infinity;
};

constexpr HalfFormat formats[] = {{half_value, decode_f16, encode_f16, 0x7C00},
                                  {brain_value, decode_bf16, encode_bf16, 0x7F80}};

TEST_P(Codecs, DecodeEveryHalfValue) {
  std::vector<std::uint16_t> all(65536 + 3);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::uint16_t>(i);
  for (const HalfFormat& format : formats) {
    std::vector<float> values(all.size());
    format.decode(std::as_bytes(std::span{all}), values);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const float expected = format.value(all[i]);
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[i]) : values[i] == expected) << i;
    }
  }
}

TEST_P(Codecs, RoundToNearestEvenAroundEveryHalfValue) {
  for (const HalfFormat& format : formats) {
    std::vector<float> values{INFINITY, -INFINITY, -0.0F};
    std::vector<std::uint16_t> expected{format.infinity, static_cast<std::uint16_t>(format.infinity | 0x8000), 0x8000};
    for (std::uint16_t low = 0; low + 1 < format.infinity; ++low) {
      const std::uint16_t high = low + 1;
      const auto middle = static_cast<float>((double{format.value(low)} + format.value(high)) / 2);
      values.insert(values.end(),
                    {format.value(low), std::nextafter(middle, 0.0F), middle, -std::nextafter(middle, INFINITY)});
      expected.insert(expected.end(), {low, low, low % 2 == 0 ? low : high, static_cast<std::uint16_t>(high | 0x8000)});
    }
    std::vector<std::uint16_t> encoded(values.size());
    format.encode(values, std::as_writable_bytes(std::span{encoded}));
    for (std::size_t i = 0; i < values.size(); ++i) ASSERT_EQ(encoded[i], expected[i]) << values[i];
  }
}

TEST_P(Codecs, GiveOneNan) {
  const float odd_nan[] = {std::bit_cast<float>(0xFF800001)};
  std::uint16_t bits[1];
  encode_f16(odd_nan, std::as_writable_bytes(std::span{bits}));
  EXPECT_EQ(bits[0], 0x7E00);
  encode_bf16(odd_nan, std::as_writable_bytes(std::span{bits}));
  EXPECT_EQ(bits[0], 0x7FC0);
}

TEST_P(Codecs, QuantizeAsTheScalarRuleDoes) {
  std::vector<float> values = random_values(32 * 500, 1);
  std::fill_n(values.begin(), 32, 0.0F);
  for (int i = 0; i < 32; ++i) values[32 + i] = i == 0 ? 127 : static_cast<float>(i) - 16.5F;  // Ties.
  std::vector<std::byte> blocks(500 * q8_block_bytes);
  std::vector<float> decoded(values.size());
  encode_q8_0(values, blocks);
  decode_q8_0(blocks, decoded);
  for (std::size_t i = 0; i < values.size(); ++i) {
    float largest = 0;
    for (const float value : std::span{values}.subspan(i / 32 * 32, 32)) largest = std::max(largest, std::abs(value));
    const float scale = largest / 127;
    const float code = std::round(values[i] * (scale == 0 ? 0 : 1 / scale));
    ASSERT_EQ(static_cast<std::int8_t>(blocks[i / 32 * 34 + 2 + i % 32]), code) << i;
    ASSERT_EQ(decoded[i], code * static_cast<float>(static_cast<_Float16>(scale))) << i;
  }
}

TEST_P(Codecs, FindTheLargestMagnitudeOrNan) {
  std::vector<float> values(37, 1);
  values[36] = -5;
  EXPECT_EQ(max_magnitude(values), 5);
  values[3] = INFINITY;
  values[20] = -NAN;
  EXPECT_TRUE(std::isnan(max_magnitude(values)));
  EXPECT_EQ(max_magnitude({}), 0);
}

}  // namespace
}  // namespace slipway::kernels

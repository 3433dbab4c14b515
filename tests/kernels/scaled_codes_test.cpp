#include "kernels/scaled_codes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using ScaledCodeKernels = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(ScaledCodeKernels);

using ScaledKernel = std::function<Deviation(std::span<const float>, std::span<std::byte>, std::span<float>)>;

struct ScaledResult {
  std::vector<std::uint8_t> codes;
  std::vector<float> scales;
  Deviation deviation;
};

/// Also checks that nothing is written past the codes.
ScaledResult run_scaled(const ScaledKernel& kernel, std::span<const float> values, std::size_t bytes,
                        std::size_t groups) {
  ScaledResult result{std::vector<std::uint8_t>(bytes + 1, 0xAA), std::vector<float>(groups)};
  result.deviation = kernel(values, std::as_writable_bytes(std::span{result.codes}).first(bytes), result.scales);
  EXPECT_EQ(result.codes.back(), 0xAA);
  result.codes.pop_back();
  return result;
}

float through_f16(float value) { return static_cast<float>(static_cast<_Float16>(value)); }

float through_bf16(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

float e4m3_magnitude(std::size_t code) {
  const auto mantissa = static_cast<float>(code % 8);
  return code < 8 ? std::ldexp(mantissa, -9) : std::ldexp(8 + mantissa, static_cast<int>(code / 8) - 10);
}

std::size_t nearest_e4m3(float magnitude) {
  std::size_t best = 0;
  for (std::size_t code = 1; code < 0x7F; ++code) {
    const float middle = (e4m3_magnitude(code - 1) + e4m3_magnitude(code)) / 2;
    if (magnitude > middle || (magnitude == middle && code % 2 == 0)) best = code;
  }
  return best;
}

float largest_in(std::span<const float> values) {
  return std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
}

void expect_deviation(const Deviation& found, std::span<const float> values, std::span<const float> restored) {
  const Deviation expected = deviation(values, restored);
  EXPECT_NEAR(found.original_squares, expected.original_squares, 1e-5 * expected.original_squares);
  EXPECT_NEAR(found.error_squares, expected.error_squares, 1e-5 * expected.error_squares);
  EXPECT_EQ(found.largest_error, expected.largest_error);
}

/// Rows of very different sizes, the first all zero.
std::vector<float> uneven_rows(std::size_t rows, std::size_t columns) {
  std::vector<float> values = random_values(rows * columns, 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] =
        i < columns ? 0 : std::ldexp(values[i], 10 - 4 * static_cast<int>(i / columns) - static_cast<int>(i % 7 * 2));
  }
  return values;
}

TEST_P(ScaledCodeKernels, Int8RoundsThroughF16AndAReciprocal) {
  constexpr std::size_t rows = 10;
  for (const std::size_t columns : {1, 15, 16, 333}) {
    const std::vector<float> values = uneven_rows(rows, columns);
    const ScaledResult result = run_scaled(encode_int8_rows, values, values.size(), rows);
    std::vector<float> restored(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float scale = through_f16(largest_in(std::span{values}.subspan(i / columns * columns, columns)));
      const float code = scale == 0 ? 0 : std::nearbyint(through_f16(values[i]) * (1 / scale * 127));
      ASSERT_EQ(result.scales[i / columns], scale);
      ASSERT_EQ(static_cast<std::int8_t>(result.codes[i]), code) << i;
      restored[i] = code * scale * int8_step;
    }
    expect_deviation(result.deviation, values, restored);
  }
}

TEST_P(ScaledCodeKernels, E4m3RoundsEveryTieToEven) {
  std::vector<float> values{448};
  for (std::size_t code = 1; code < 0x7F; ++code) {
    const float middle = (e4m3_magnitude(code - 1) + e4m3_magnitude(code)) / 2;
    values.insert(values.end(), {middle, -middle, std::nextafter(middle, 0.0F), std::nextafter(middle, 500.0F)});
  }
  const ScaledResult result = run_scaled(std::bind_front(encode_e4m3_rows, Arithmetic::f32), values, values.size(), 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(result.codes[i], nearest_e4m3(std::abs(values[i])) + (values[i] < 0 ? 0x80 : 0)) << values[i];
  }
}

TEST_P(ScaledCodeKernels, E4m3ComputesInTheWeightsType) {
  constexpr std::size_t rows = 10;
  constexpr std::size_t columns = 77;
  for (const auto& [arithmetic, round, epsilon] :
       {std::tuple{Arithmetic::f16, &through_f16, 0x1p-10F}, std::tuple{Arithmetic::bf16, &through_bf16, 0x1p-7F}}) {
    std::vector<float> values = uneven_rows(rows, columns);
    std::ranges::transform(values, values.begin(), round);
    const ScaledResult result = run_scaled(std::bind_front(encode_e4m3_rows, arithmetic), values, values.size(), rows);
    std::vector<float> restored(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      float scale = round(largest_in(std::span{values}.subspan(i / columns * columns, columns)) / 448);
      if (scale == 0) scale = epsilon;
      const float quotient = round(values[i] / scale);
      const std::size_t code = nearest_e4m3(std::abs(quotient));
      ASSERT_EQ(result.scales[i / columns], scale);
      ASSERT_EQ(result.codes[i], code + (quotient < 0 ? 0x80 : 0)) << i;
      restored[i] = std::copysign(e4m3_magnitude(code) * scale, values[i]);
    }
    expect_deviation(result.deviation, values, restored);
  }
}

TEST_P(ScaledCodeKernels, Nf4TakesTheNearestLevelAndPadsWithZero) {
  for (const std::size_t size : {1, 64, 640, 703}) {
    std::vector<float> values = uneven_rows(11, 64);
    values.erase(values.begin(), values.end() - static_cast<std::ptrdiff_t>(size));
    const ScaledResult result = run_scaled(encode_nf4, values, (size + 1) / 2, (size + 63) / 64);
    std::vector<float> restored(size);
    for (std::size_t i = 0; i < size; ++i) {
      const float scale =
          largest_in(std::span{values}.subspan(i / 64 * 64, std::min<std::size_t>(64, size - i / 64 * 64)));
      const float* level =
          std::ranges::min_element(nf4_levels, {}, [&](float one) { return std::abs(one - values[i] / scale); });
      ASSERT_EQ(result.scales[i / 64], scale);
      ASSERT_EQ(i % 2 == 0 ? result.codes[i / 2] >> 4 : result.codes[i / 2] & 0xF, level - nf4_levels.data()) << i;
      restored[i] = *level * scale;
    }
    EXPECT_TRUE(size % 2 == 0 || nf4_levels[result.codes.back() & 0xF] == 0);
    expect_deviation(result.deviation, values, restored);
  }
}

const ScaledKernel scaled_kernels[] = {encode_int8_rows, std::bind_front(encode_e4m3_rows, Arithmetic::bf16),
                                       std::bind_front(encode_e4m3_rows, Arithmetic::f16), encode_nf4};

TEST_P(ScaledCodeKernels, AValueThatIsNotFiniteBecomesItsGroupsScale) {
  for (const ScaledKernel& kernel : scaled_kernels) {
    std::vector<float> values = random_values(3 * 64, 2);
    values[63] = -INFINITY;
    values[130] = NAN;
    const ScaledResult result = run_scaled(kernel, values, values.size(), 3);
    EXPECT_EQ(result.scales[0], INFINITY);
    EXPECT_TRUE(std::isfinite(result.scales[1]));
    EXPECT_TRUE(std::isnan(result.scales[2]));
  }
}

TEST_P(ScaledCodeKernels, TheDeviationHasTheBestTargetsBits) {
  const std::vector<float> values = random_values(5 * 63, 3);
  const auto bits_of = [&](const ScaledKernel& kernel) {
    std::vector<std::byte> codes(&kernel == std::end(scaled_kernels) - 1 ? (values.size() + 1) / 2 : values.size());
    std::vector<float> scales(5);
    return std::bit_cast<std::array<std::uint32_t, 3>>(kernel(values, codes, scales));
  };
  for (const ScaledKernel& kernel : scaled_kernels) {
    use_target(runnable_targets().front());
    const auto expected = bits_of(kernel);
    use_target(GetParam());
    EXPECT_EQ(bits_of(kernel), expected);
  }
}

}  // namespace
}  // namespace slipway::kernels

#include "kernels/elementwise.h"

#include <cmath>
#include <numbers>

#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Elementwise = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Elementwise);

TEST_P(Elementwise, Normalizes) {
  constexpr std::size_t size = 53;
  const auto in = random_values(size, 1, 2, 5);
  const auto gain = random_values(size, 2);
  const auto bias = random_values(size, 3);
  for (const bool centered : {false, true}) {
    std::vector<float> out(size);
    normalize(in, centered, 0.1F, gain, centered ? bias : std::span<const float>{}, out);
    double mean = 0;
    double variance = 0;
    for (const float value : in) mean += centered ? value / size : 0;
    for (const float value : in) variance += (value - mean) * (value - mean) / size;
    for (std::size_t i = 0; i < size; ++i) {
      ASSERT_NEAR(out[i], (in[i] - mean) / std::sqrt(variance + 0.1) * gain[i] + (centered ? bias[i] : 0), 1e-5);
    }
  }
}

TEST_P(Elementwise, RotatesHalvesAndLeavesTheRest) {
  constexpr std::size_t pairs = 19;
  const auto angles = random_values(2 * pairs, 1);
  const auto before = random_values(2 * pairs + 4, 2);
  auto head = before;
  rotate(angles, head.data());
  for (std::size_t i = 0; i < pairs; ++i) {
    ASSERT_NEAR(head[i], before[i] * angles[i] - before[i + pairs] * angles[i + pairs], 1e-6);
    ASSERT_NEAR(head[i + pairs], before[i + pairs] * angles[i] + before[i] * angles[i + pairs], 1e-6);
  }
  EXPECT_EQ(head[2 * pairs], before[2 * pairs]);
}

TEST_P(Elementwise, AddsBiasWithinTheColumns) {
  const std::vector<float> in{1, 2, 3, 4};
  const std::vector<float> bias{10, 20};
  std::vector<float> out(6, 100);
  add_bias({in.data(), 2, 2, 2}, bias, true, {out.data(), 2, 2, 3});
  EXPECT_EQ(out, (std::vector<float>{111, 122, 100, 113, 124, 100}));
  add_bias({in.data(), 2, 2, 2}, {}, false, {out.data(), 2, 2, 3});
  EXPECT_EQ(out, (std::vector<float>{1, 2, 100, 3, 4, 100}));
}

TEST_P(Elementwise, Activates) {
  auto in = random_values(501, 1, 4);
  in.insert(in.end(), {0, -200, 200, -3e4, 3e4});
  const auto factors = random_values(in.size(), 2);
  auto gated = in;
  auto smooth = in;
  auto exact = in;
  silu(gated, factors);
  gelu_tanh(smooth, {});
  gelu(exact, {});
  for (std::size_t i = 0; i < in.size(); ++i) {
    const double x = in[i];
    const double tolerance = 1e-6 * (1 + std::abs(x));
    ASSERT_NEAR(gated[i], x / (1 + std::exp(-x)) * factors[i], tolerance);
    ASSERT_NEAR(exact[i], x / 2 * std::erfc(-x / std::numbers::sqrt2), tolerance);
    ASSERT_NEAR(smooth[i], x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))),
                tolerance);
  }
}

}  // namespace
}  // namespace slipway::kernels

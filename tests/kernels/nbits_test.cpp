#include "kernels/nbits.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/deviation.h"
#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Nbits = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Nbits);

struct NbitsResult {
  std::vector<float> scales;
  std::vector<std::uint8_t> codes;
  std::vector<float> restored;

  NbitsResult(const std::vector<float>& values, std::size_t bits, const std::vector<float>& importance = {})
      : scales(values.size() / nbits_block_values), codes(values.size() * bits / 8), restored(values.size()) {
    choose_nbits_scales(values, importance, bits, scales);
    encode_nbits(values, bits, scales, std::as_writable_bytes(std::span{codes}), restored);
  }

  bool operator==(const NbitsResult&) const = default;
};

TEST_P(Nbits, PackTheNearestCodesFromTheLowBitsUp) {
  const std::vector<float> values = random_values(37 * nbits_block_values, 1);
  for (const std::size_t bits : {4, 8}) {
    const NbitsResult result{values, bits};
    const auto zero = static_cast<float>(1 << (bits - 1));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float scale = result.scales[i / nbits_block_values];
      const float level = static_cast<float>((result.codes[i * bits / 8] >> (i * bits % 8)) % (1 << bits)) - zero;
      ASSERT_EQ(result.restored[i], level * scale) << i;
      ASSERT_NEAR(level, std::clamp(values[i] / scale, -zero, zero - 1), 0.5001) << i;
      ASSERT_NEAR(result.restored[i], values[i], 1.5 * std::abs(scale)) << i;
    }
  }
}

TEST_P(Nbits, SearchBeatsScalingByTheExtremeValue) {
  const std::vector<float> values = random_values(500 * nbits_block_values, 3);
  const NbitsResult searched{values, 4};
  NbitsResult plain = searched;
  for (std::size_t block = 0; block < plain.scales.size(); ++block) {
    const std::span part = std::span{values}.subspan(block * nbits_block_values, nbits_block_values);
    plain.scales[block] = std::ranges::max(part, {}, [](float value) { return std::abs(value); }) / -8;
  }
  encode_nbits(values, 4, plain.scales, std::as_writable_bytes(std::span{plain.codes}), plain.restored);
  EXPECT_LT(deviation(values, searched.restored).error_squares, 0.95 * deviation(values, plain.restored).error_squares);
}

TEST_P(Nbits, SpareTheColumnsThatMatter) {
  constexpr std::size_t columns = 3 * nbits_block_values;
  const std::vector<float> values = random_values(200 * columns, 4);
  std::vector<float> importance(columns, 1e-4F);
  importance[70] = 1;
  const auto column_error = [&](const NbitsResult& result) {
    float sum = 0;
    for (std::size_t i = 70; i < values.size(); i += columns) sum += std::abs(result.restored[i] - values[i]);
    return sum;
  };
  EXPECT_LT(column_error({values, 4, importance}), 0.6 * column_error({values, 4}));
}

TEST_P(Nbits, GiveTheBitsOfTheBestTarget) {
  const std::vector<float> values = random_values(1001 * nbits_block_values, 2);
  const std::vector<float> importance = random_values(7 * nbits_block_values, 5, 0.1F, 0.5F);
  const NbitsResult narrow{values, 4, importance};
  const NbitsResult wide{values, 8};
  use_target(runnable_targets().front());
  EXPECT_TRUE(narrow == NbitsResult(values, 4, importance));
  EXPECT_TRUE(wide == NbitsResult(values, 8));
}

TEST_P(Nbits, KeepValuesThatAreAlreadyOnTheGrid) {
  std::vector<float> values;
  for (const float scale : {0.25F, -3.0F, 0.0F, 0x1p-100F, 0x1p120F}) {
    for (int i = 0; i < 32; ++i) values.push_back(static_cast<float>(i * 7 % 16 - 8) * scale);
  }
  const NbitsResult result{values, 4};
  for (std::size_t i = 0; i < values.size(); ++i)
    ASSERT_NEAR(result.restored[i], values[i], 1e-6 * std::abs(values[i]));
}

TEST_P(Nbits, TurnSubnormalBlocksIntoZeros) {
  const std::vector<float> values(nbits_block_values, 1e-42F);
  for (const std::size_t bits : {4, 8})
    EXPECT_EQ(NbitsResult(values, bits).restored, std::vector<float>(values.size()));
}

}  // namespace
}  // namespace slipway::kernels

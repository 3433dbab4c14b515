#include "kernels/nbits.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nbits.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// The inverse of anything smaller could overflow.
constexpr float smallest_divisor = 0x1p-126F;
/// So many blocks are searched side by side.
constexpr std::size_t group_blocks = 16;

/// The nearest whole number from `lowest` to `highest`.
HWY_INLINE Floats nearest_level(Floats values, float lowest, float highest) {
  const Floats shift = hn::Set(df, 0x1.8p23F);
  return hn::Sub(hn::Add(hn::Clamp(values, hn::Set(df, lowest), hn::Set(df, highest)), shift), shift);
}

/// Tries several roundings, fits a scale to each by least squares, and keeps the best. Errors in a block's large values
/// count for more: those tend to meet large inputs, and a fit that clips them does worse than no search at all. Each
/// lane has a block of its own, whose values are `group_blocks` apart.
HWY_INLINE Floats search_4_bit_scales(const float* values, const float* importance, std::size_t importance_stride) {
  constexpr float least_weight = 0.1F;
  // The levels to which the extreme value is stretched before rounding.
  constexpr float reaches[] = {7, 7.25F, 7.5F, 7.75F, 8, 8.25F, 8.5F, 8.75F, 9, 9.25F};

  Floats extreme = hn::Zero(df);
  for (std::size_t i = 0; i < nbits_block_values; ++i) {
    const Floats value = hn::Load(df, values + i * group_blocks);
    extreme = hn::IfThenElse(hn::Gt(hn::Abs(value), hn::Abs(extreme)), value, extreme);
  }
  const auto vanishes = hn::Lt(hn::Abs(extreme), hn::Set(df, smallest_divisor));
  // The extreme value becomes -1, since the levels go further on that side.
  const Floats inverse = hn::IfThenZeroElse(vanishes, hn::Div(hn::Set(df, -1), extreme));
  Floats units[nbits_block_values];
  Floats weights[nbits_block_values];
  for (std::size_t i = 0; i < nbits_block_values; ++i) {
    units[i] = hn::Mul(hn::Load(df, values + i * group_blocks), inverse);
    weights[i] = hn::Mul(hn::Add(hn::Mul(units[i], units[i]), hn::Set(df, least_weight)),
                         hn::LoadU(df, importance + i * importance_stride));
  }

  Floats best_fit = hn::Zero(df);
  Floats best_scale = hn::Zero(df);
  for (const float reach : reaches) {
    Floats products = hn::Zero(df);
    Floats squares = hn::Zero(df);
    SLIPWAY_UNROLL for (std::size_t i = 0; i < nbits_block_values; ++i) {
      const Floats level = nearest_level(hn::Mul(units[i], hn::Set(df, reach)), -8, 7);
      const Floats weighted = hn::Mul(level, weights[i]);
      products = hn::Add(products, hn::Mul(weighted, units[i]));
      squares = hn::Add(squares, hn::Mul(weighted, level));
    }
    const Floats scale = hn::Div(products, squares);
    const Floats fit = hn::Mul(scale, products);
    const auto better = hn::Gt(fit, best_fit);
    best_fit = hn::IfThenElse(better, fit, best_fit);
    best_scale = hn::IfThenElse(better, scale, best_scale);
  }
  return hn::IfThenZeroElse(vanishes, hn::Mul(best_scale, hn::Neg(extreme)));
}

void choose_4_bit_scales(std::span<const float> values, std::span<const float> importance, std::span<float> scales) {
  // Transposed like the values, and repeated so that a group can start at any block of a row.
  const std::size_t row_blocks = std::max<std::size_t>(1, importance.size() / nbits_block_values);
  const std::size_t stride = row_blocks + group_blocks;
  std::vector<float> factors(nbits_block_values * stride, 1);
  for (std::size_t block = 0; block < stride && !importance.empty(); ++block) {
    const float* source = &importance[block % row_blocks * nbits_block_values];
    for (std::size_t i = 0; i < nbits_block_values; ++i) factors[i * stride + block] = source[i];
  }

  HWY_ALIGN float across[nbits_block_values * group_blocks]{};
  for (std::size_t first = 0; first < scales.size(); first += group_blocks) {
    const std::size_t blocks = std::min(group_blocks, scales.size() - first);
    transpose(std::as_bytes(values.subspan(first * nbits_block_values, blocks * nbits_block_values)),
              nbits_block_values, sizeof(float), reinterpret_cast<std::byte*>(across), group_blocks);
    for (std::size_t block = 0; block < blocks; block += lanes) {
      const Floats found = search_4_bit_scales(across + block, &factors[first % row_blocks + block], stride);
      store_within(found, scales.data(), first + block, scales.size());
    }
  }
}

void choose_nbits_scales(std::span<const float> values, std::span<const float> importance, std::size_t bits,
                         std::span<float> scales) {
  if (bits == 4) {
    choose_4_bit_scales(values, importance, scales);
    return;
  }
  for (std::size_t block = 0; block < scales.size(); ++block) {
    Floats largest = hn::Zero(df);
    for (std::size_t i = 0; i < nbits_block_values; i += lanes) {
      largest = hn::Max(largest, hn::Abs(hn::LoadU(df, &values[block * nbits_block_values + i])));
    }
    scales[block] = hn::ReduceMax(df, largest) / 127;
  }
}

void encode_nbits(std::span<const float> values, std::size_t bits, std::span<const float> scales,
                  std::span<std::byte> codes, std::span<float> restored) {
  const hn::Rebind<std::uint8_t, decltype(df)> bytes;
  const hn::RepartitionToWide<decltype(du)> pairs;
  const hn::Rebind<std::uint8_t, decltype(pairs)> pair_bytes;
  auto* out = reinterpret_cast<std::uint8_t*>(codes.data());
  const auto zero = static_cast<float>(1 << (bits - 1));
  for (std::size_t block = 0; block < scales.size(); ++block) {
    const Floats scale = hn::Set(df, scales[block]);
    const Floats inverse = hn::Set(df, std::abs(scales[block]) < smallest_divisor ? 0 : 1 / scales[block]);
    SLIPWAY_UNROLL for (std::size_t part = 0; part < nbits_block_values; part += lanes) {
      const std::size_t i = block * nbits_block_values + part;
      const Floats level = nearest_level(hn::Mul(hn::LoadU(df, &values[i]), inverse), -zero, zero - 1);
      hn::StoreU(hn::Mul(level, scale), df, &restored[i]);
      const Ints code = hn::ConvertInRangeTo(di, hn::Add(level, hn::Set(df, zero)));
      if (bits == 8) {
        hn::StoreU(hn::DemoteTo(bytes, code), bytes, out + i);
      } else {
        const auto both = hn::BitCast(pairs, code);
        hn::StoreU(hn::TruncateTo(pair_bytes, hn::Or(both, hn::ShiftRight<28>(both))), pair_bytes, out + i / 2);
      }
    }
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(choose_nbits_scales);
HWY_EXPORT(encode_nbits);

void choose_nbits_scales(std::span<const float> values, std::span<const float> importance, std::size_t bits,
                         std::span<float> scales) {
  HWY_DYNAMIC_DISPATCH(choose_nbits_scales)(values, importance, bits, scales);
}

void encode_nbits(std::span<const float> values, std::size_t bits, std::span<const float> scales,
                  std::span<std::byte> codes, std::span<float> restored) {
  HWY_DYNAMIC_DISPATCH(encode_nbits)(values, bits, scales, codes, restored);
}

}  // namespace slipway::kernels
#endif

#include "kernels/scaled_codes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scaled_codes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// The values that one turn of a loop takes, as so many vectors.
constexpr std::size_t step = partial_sums;
constexpr std::size_t step_vectors = step / lanes;

struct DeviationSums {
  Floats squares[step_vectors];
  Floats errors[step_vectors];
  Floats largest;

  HWY_INLINE void clear() {
    SLIPWAY_UNROLL for (std::size_t v = 0; v < step_vectors; ++v) squares[v] = errors[v] = largest = hn::Zero(df);
  }

  HWY_INLINE void add(std::size_t v, Floats value, Floats restored) {
    const Floats error = hn::AbsDiff(value, restored);
    squares[v] = hn::Add(squares[v], hn::Mul(value, value));
    errors[v] = hn::Add(errors[v], hn::Mul(error, error));
    largest = hn::Max(largest, error);
  }

  HWY_INLINE Deviation total() const { return {total_of(squares), total_of(errors), hn::ReduceMax(df, largest)}; }
};

/// For finite values that the type can hold.
template <Arithmetic Type>
HWY_INLINE Floats round_to(Floats values) {
  if constexpr (Type == Arithmetic::f16) return hn::PromoteTo(df, hn::DemoteTo(df16, values));
  if constexpr (Type == Arithmetic::f32) return values;
  const Ints bits = hn::BitCast(di, values);
  const Ints odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 1));
  return hn::BitCast(df, hn::And(hn::Add(bits, hn::Add(odd, hn::Set(di, 0x7FFF))), hn::Set(di, ~0xFFFF)));
}

/// Stores the signed bytes that `encode(v, values)` gives for vector v of each step. Zeros fill the last step.
template <typename Encode>
HWY_INLINE void encode_row(std::span<const float> row, std::byte* codes, const Encode& encode) {
  const auto encode_step = [&](const float* in, std::byte* out) SLIPWAY_INLINE {
    SLIPWAY_UNROLL for (std::size_t v = 0; v < step_vectors; ++v) {
      const Ints wide = encode(v, hn::LoadU(df, in + v * lanes));
      hn::StoreU(hn::DemoteTo(di8, wide), di8, reinterpret_cast<std::int8_t*>(out) + v * lanes);
    }
  };
  std::size_t first = 0;
  for (; first + step <= row.size(); first += step) encode_step(&row[first], codes + first);
  if (first == row.size()) return;
  float last_values[step]{};
  std::byte last_codes[step];
  std::ranges::copy(row.subspan(first), last_values);
  encode_step(last_values, last_codes);
  std::copy_n(last_codes, row.size() - first, codes + first);
}

Deviation encode_int8_rows(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales) {
  const std::size_t columns = values.size() / scales.size();
  DeviationSums sums;
  sums.clear();
  for (std::size_t r = 0; r < scales.size(); ++r) {
    const std::span row = values.subspan(r * columns, columns);
    scales[r] = largest_magnitude(row);
    if (std::isnan(scales[r]) || scales[r] >= int8_overflow) continue;
    const Floats scale = round_to<Arithmetic::f16>(hn::Set(df, scales[r]));
    scales[r] = hn::GetLane(scale);
    // PyTorch takes 127 / scale as a reciprocal times 127, and a true quotient would change some codes.
    const Floats inverse = hn::Set(df, scales[r] == 0 ? 0 : 1 / scales[r] * 127);
    encode_row(row, &codes[r * columns], [&](std::size_t v, Floats value) SLIPWAY_INLINE {
      const Ints code = nearest_int(hn::Mul(round_to<Arithmetic::f16>(value), inverse));
      sums.add(v, value, hn::Mul(hn::Mul(hn::ConvertTo(df, code), scale), hn::Set(df, int8_step)));
      return code;
    });
  }
  return sums.total();
}

/// `epsilon` is the type's, which stands in for a scale of zero.
template <Arithmetic Type>
Deviation encode_e4m3(float epsilon, std::span<const float> values, std::span<std::byte> codes,
                      std::span<float> scales) {
  constexpr float largest_level = 448;
  constexpr int smallest_normal_bits = (127 - 6) << 23;
  const std::size_t columns = values.size() / scales.size();
  DeviationSums sums;
  sums.clear();
  for (std::size_t r = 0; r < scales.size(); ++r) {
    const std::span row = values.subspan(r * columns, columns);
    scales[r] = largest_magnitude(row);
    if (!std::isfinite(scales[r])) continue;
    scales[r] = hn::GetLane(round_to<Type>(hn::Set(df, scales[r] / largest_level)));
    if (scales[r] == 0) scales[r] = epsilon;
    const Floats scale = hn::Set(df, scales[r]);
    encode_row(row, &codes[r * columns], [&](std::size_t v, Floats value) SLIPWAY_INLINE {
      // The library adds a zero point, which takes the sign off a zero.
      const Floats quotient = hn::Add(round_to<Type>(hn::Div(value, scale)), hn::Zero(df));
      const Floats magnitude = hn::Min(hn::Abs(quotient), hn::Set(df, largest_level));
      const Floats power = hn::Max(hn::And(magnitude, hn::Inf(df)), hn::BitCast(df, hn::Set(di, smallest_normal_bits)));
      // In a sum with 2^20 times its power of two, a magnitude keeps three bits after the point, and they come last.
      const Floats shift = hn::Mul(power, hn::Set(df, 0x1p20F));
      const Floats shifted = hn::Add(magnitude, shift);
      sums.add(v, hn::Abs(value), hn::Mul(hn::Sub(shifted, shift), scale));
      const Ints eighths = hn::Sub(hn::BitCast(di, shifted), hn::BitCast(di, shift));
      const Ints exponent = hn::ShiftRight<20>(hn::Sub(hn::BitCast(di, power), hn::Set(di, smallest_normal_bits)));
      const Ints sign = hn::ShiftLeft<7>(hn::BroadcastSignBit(hn::BitCast(di, quotient)));
      return hn::Or(sign, hn::Add(exponent, eighths));
    });
  }
  return sums.total();
}

Deviation encode_e4m3_rows(Arithmetic arithmetic, std::span<const float> values, std::span<std::byte> codes,
                           std::span<float> scales) {
  if (arithmetic == Arithmetic::bf16) return encode_e4m3<Arithmetic::bf16>(0x1p-7F, values, codes, scales);
  if (arithmetic == Arithmetic::f16) return encode_e4m3<Arithmetic::f16>(0x1p-10F, values, codes, scales);
  return encode_e4m3<Arithmetic::f32>(0x1p-23F, values, codes, scales);
}

HWY_INLINE Floats look_up(const std::array<float, 16>& table, Ints index) {
  if constexpr (lanes == 16) return hn::TableLookupLanes(hn::LoadU(df, table.data()), hn::IndicesFromVec(df, index));
  if constexpr (lanes != 8) return hn::GatherIndex(df, table.data(), index);
  return hn::TwoTablesLookupLanes(df, hn::LoadU(df, table.data()), hn::LoadU(df, &table[16 - lanes]),
                                  hn::IndicesFromVec(df, index));
}

/// A value above entry i is nearer to level i than to the one before.
constexpr auto nf4_bounds = [] {
  std::array<float, 16> bounds{};
  for (std::size_t i = 1; i < bounds.size(); ++i) bounds[i] = (nf4_levels[i - 1] + nf4_levels[i]) / 2;
  return bounds;
}();

/// `normalize` takes a vector of the block's values into [-1, 1].
template <typename Normalize>
HWY_INLINE void encode_nf4_block(const float* values, float scale, std::byte* codes, DeviationSums& sums,
                                 const Normalize& normalize) {
  const hn::Repartition<std::uint64_t, decltype(di)> pairs;
  const hn::Rebind<std::uint8_t, decltype(pairs)> bytes;
  for (std::size_t first = 0; first < nf4_block_values; first += step) {
    SLIPWAY_UNROLL for (std::size_t v = 0; v < step_vectors; ++v) {
      const std::size_t at = first + v * lanes;
      const Floats value = hn::LoadU(df, values + at);
      const Floats unit = normalize(value);
      Ints code = hn::Zero(di);
      SLIPWAY_UNROLL for (const int bit : {8, 4, 2, 1}) {
        const Ints higher = hn::Or(code, hn::Set(di, bit));
        code = hn::IfThenElse(hn::RebindMask(di, hn::Gt(unit, look_up(nf4_bounds, higher))), higher, code);
      }
      sums.add(v, value, hn::Mul(look_up(nf4_levels, code), hn::Set(df, scale)));
      const auto pair = hn::BitCast(pairs, code);
      hn::StoreU(hn::TruncateTo(bytes, hn::Or(hn::ShiftLeft<4>(pair), hn::ShiftRight<32>(pair))), bytes,
                 reinterpret_cast<std::uint8_t*>(codes) + at / 2);
    }
  }
}

Deviation encode_nf4(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales) {
  constexpr float least_divisor = 1e-38F;
  constexpr std::size_t block_bytes = nf4_block_values / 2;
  const std::size_t whole_blocks = values.size() / nf4_block_values;
  DeviationSums sums;
  sums.clear();
  for (std::size_t b = 0; b < whole_blocks; ++b) {
    const std::span block = values.subspan(b * nf4_block_values, nf4_block_values);
    scales[b] = largest_magnitude(block);
    const Floats inverse = hn::Set(df, 1 / std::max(scales[b], least_divisor));
    encode_nf4_block(block.data(), scales[b], &codes[b * block_bytes], sums,
                     [&](Floats value) SLIPWAY_INLINE { return hn::Mul(value, inverse); });
  }
  if (whole_blocks == scales.size()) return sums.total();

  // For a short block the library divides, and stores the divisor.
  float last_values[nf4_block_values]{};
  std::byte last_codes[block_bytes];
  std::ranges::copy(values.subspan(whole_blocks * nf4_block_values), last_values);
  const float divisor = scales.back() = std::max(largest_magnitude(last_values), least_divisor);
  encode_nf4_block(last_values, divisor, last_codes, sums,
                   [&](Floats value) SLIPWAY_INLINE { return hn::Div(value, hn::Set(df, divisor)); });
  const std::span rest = codes.subspan(whole_blocks * block_bytes);
  std::copy_n(last_codes, rest.size(), rest.begin());
  return sums.total();
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(encode_int8_rows);
HWY_EXPORT(encode_e4m3_rows);
HWY_EXPORT(encode_nf4);

Deviation encode_int8_rows(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales) {
  return HWY_DYNAMIC_DISPATCH(encode_int8_rows)(values, codes, scales);
}

Deviation encode_e4m3_rows(Arithmetic arithmetic, std::span<const float> values, std::span<std::byte> codes,
                           std::span<float> scales) {
  return HWY_DYNAMIC_DISPATCH(encode_e4m3_rows)(arithmetic, values, codes, scales);
}

Deviation encode_nf4(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales) {
  return HWY_DYNAMIC_DISPATCH(encode_nf4)(values, codes, scales);
}

}  // namespace slipway::kernels
#endif

// Vector helpers for the kernels. Highway includes this file once per target, which the guard allows for.
#if defined(SLIPWAY_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_SIMD_INL_H
#undef SLIPWAY_KERNELS_SIMD_INL_H
#else
#define SLIPWAY_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>

#ifndef SLIPWAY_UNROLL
/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define SLIPWAY_UNROLL _Pragma("GCC unroll 16")
/// For a lambda that works on vectors. HWY_ATTR expands where this is used, and so names that target.
#define SLIPWAY_INLINE HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<float, 16> df;
inline constexpr hn::RebindToSigned<decltype(df)> di;
inline constexpr hn::RebindToUnsigned<decltype(df)> du;
/// These have as many lanes as `df`, and so are narrower.
inline constexpr hn::Rebind<std::uint16_t, decltype(df)> du16;
inline constexpr hn::Rebind<hwy::float16_t, decltype(df)> df16;
inline constexpr hn::Rebind<std::int8_t, decltype(df)> di8;
inline constexpr std::size_t lanes = hn::MaxLanes(df);

using Floats = hn::Vec<decltype(df)>;
using Ints = hn::Vec<decltype(di)>;
using Halves = hn::Vec<decltype(du16)>;

/// Makes the compiler keep a vector in its register and forget how it came about, so that it cannot reorder the work.
template <typename Vector>
HWY_INLINE void pin([[maybe_unused]] Vector& vector) {
  // Clang checks the operand against the baseline target, and rejects wide vectors.
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm volatile("" : "+v"(vector.raw));
#elif HWY_ARCH_ARM_A64 && (HWY_TARGET & HWY_ALL_NEON)
  asm volatile("" : "+w"(vector.raw));
#endif
}

/// Rounds values of magnitude below 2^22, ties to even.
HWY_INLINE Ints nearest_int(Floats values) {
  const Floats shift = hn::Set(df, 0x1.8p23F);
  return hn::Sub(hn::BitCast(di, hn::Add(values, shift)), hn::BitCast(di, shift));
}

/// Without F16C Highway emulates the conversions, and takes f16's infinity and NaN for large numbers.
inline constexpr bool emulated_f16 = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2;

HWY_INLINE Floats from_f16(Halves bits) {
  const Floats values = hn::PromoteTo(df, hn::BitCast(df16, bits));
  if constexpr (!emulated_f16) return values;
  return hn::IfThenElse(hn::Ge(hn::Abs(values), hn::Set(df, 65536)), hn::Or(values, hn::Inf(df)), values);
}

HWY_INLINE Floats from_bf16(Halves bits) { return hn::BitCast(df, hn::ShiftLeft<16>(hn::PromoteTo(du, bits))); }

/// Without the sign, floats order as their bits do, with NaN above infinity. So a maximum of these keeps a NaN.
HWY_INLINE Ints magnitude_bits(Floats values) { return hn::BitCast(di, hn::Abs(values)); }

/// e^x for x up to 88, within 3 ulp, and exactly 0 below -87. It takes half the operations of Highway's own.
HWY_INLINE Floats exponential(Floats x) {
  // Adding 1.5 * 2^23 rounds to a whole number, which is then in the low bits.
  const Floats shift = hn::Set(df, 0x1.8p23F);
  const Floats shifted = hn::MulAdd(x, hn::Set(df, std::numbers::log2e_v<float>), shift);
  const Floats power = hn::Sub(shifted, shift);
  // ln 2 in two parts, of which the first is short enough for its products to be exact.
  constexpr float ln2_high = 22713.0F / 32768;
  constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
  const Floats r = hn::NegMulAdd(power, hn::Set(df, ln2_low), hn::NegMulAdd(power, hn::Set(df, ln2_high), x));
  Floats series = hn::Set(df, 1.0F / 720);
  SLIPWAY_UNROLL for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, r, hn::Set(df, term));
  }
  const Ints scaled = hn::Add(hn::BitCast(di, series), hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(df, -87)), hn::BitCast(df, scaled));
}

/// Loads up to a vector of `values[first, size)`, with `filler` in the other lanes.
HWY_INLINE Floats load_or(float filler, const float* values, std::size_t first, std::size_t size) {
  if (HWY_LIKELY(first + lanes <= size)) return hn::LoadU(df, values + first);
  return first < size ? hn::LoadNOr(hn::Set(df, filler), df, values + first, size - first) : hn::Set(df, filler);
}

/// NaN if there is one.
HWY_INLINE float largest_magnitude(std::span<const float> values) {
  Ints largest = hn::Zero(di);
  std::size_t i = 0;
  for (; i + 2 * lanes <= values.size(); i += 2 * lanes) {
    const Ints pair =
        hn::Max(magnitude_bits(hn::LoadU(df, &values[i])), magnitude_bits(hn::LoadU(df, &values[i + lanes])));
    largest = hn::Max(largest, pair);
  }
  for (; i < values.size(); i += lanes) {
    largest = hn::Max(largest, magnitude_bits(load_or(0, values.data(), i, values.size())));
  }
  return std::bit_cast<float>(hn::ReduceMax(di, largest));
}

/// Stores the lanes that fall within `values[first, size)`.
HWY_INLINE void store_within(Floats vector, float* values, std::size_t first, std::size_t size) {
  if (HWY_LIKELY(first + lanes <= size)) {
    hn::StoreU(vector, df, values + first);
  } else if (first < size) {
    hn::StoreN(vector, df, values + first, size - first);
  }
}

/// A long sum always has this many parts, added in a fixed order, so that it does not depend on the vector width.
inline constexpr std::size_t partial_sums = 16;

HWY_INLINE float total_of(const Floats (&sums)[partial_sums / lanes]) {
  HWY_ALIGN float parts[partial_sums];
  SLIPWAY_UNROLL for (std::size_t v = 0; v < partial_sums / lanes; ++v) hn::Store(sums[v], df, parts + v * lanes);
  const hn::FixedTag<float, 4> d4;
  const auto four = hn::Add(hn::Add(hn::Load(d4, parts), hn::Load(d4, parts + 8)),
                            hn::Add(hn::Load(d4, parts + 4), hn::Load(d4, parts + 12)));
  hn::Store(four, d4, parts);
  return (parts[0] + parts[2]) + (parts[1] + parts[3]);
}

/// The sum of `term(first)` over all vectors of `size` values. A term must be zero in lanes beyond `size`.
template <typename Term>
HWY_INLINE float sum_of(std::size_t size, const Term& term) {
  constexpr std::size_t vectors = partial_sums / lanes;
  Floats sums[vectors];
  SLIPWAY_UNROLL for (Floats& sum : sums) sum = hn::Zero(df);
  for (std::size_t first = 0; first < size; first += partial_sums) {
    SLIPWAY_UNROLL for (std::size_t v = 0; v < vectors; ++v) sums[v] = hn::Add(sums[v], term(first + v * lanes));
  }
  return total_of(sums);
}

HWY_INLINE float largest_of(const float* values, std::size_t size) {
  Floats largest = hn::Neg(hn::Inf(df));
  for (std::size_t first = 0; first < size; first += lanes) {
    largest = hn::Max(largest, load_or(hwy::LowestValue<float>(), values, first, size));
  }
  return hn::ReduceMax(df, largest);
}

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

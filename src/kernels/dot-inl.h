// Exact dot products of unsigned 8-bit weights, a quad in each lane, with signed 8-bit inputs, in each target's best
// way.
#if defined(SLIPWAY_KERNELS_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_DOT_INL_H
#undef SLIPWAY_KERNELS_DOT_INL_H
#else
#define SLIPWAY_KERNELS_DOT_INL_H
#endif

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

inline constexpr hn::Repartition<std::uint8_t, decltype(di)> weight_bytes;

HWY_INLINE void store_quads(Ints codes, std::int32_t* words) {
  const hn::RebindToUnsigned<decltype(di8)> narrow;
  hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(du, codes)), narrow, reinterpret_cast<std::uint8_t*>(words));
}

// Narrow weights are multiplied by whole quads on every target. Their products are gathered in a run, which takes at
// most run_quads(bits) of them, and run_total() makes 32-bit sums of it.

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL

/// The values that one instruction multiplies in each lane: with VNNI, a whole quad.
inline constexpr std::size_t dot_values = 4;

HWY_INLINE void store_inputs(Ints codes, std::int32_t* words) { store_quads(codes, words); }

HWY_INLINE Ints load_dot_weights(const std::uint8_t* quads, std::size_t /*part*/) {
  return hn::BitCast(di, hn::Load(weight_bytes, quads));
}

HWY_INLINE Ints add_dot(Ints sum, Ints weights, Ints inputs) {
  const hn::RebindToSigned<decltype(weight_bytes)> input_bytes;
  return hn::SumOfMulQuadAccumulate(di, hn::BitCast(weight_bytes, weights), hn::BitCast(input_bytes, inputs), sum);
}

constexpr std::size_t run_quads(std::size_t /*bits*/) { return 8; }
HWY_INLINE Ints add_to_run(Ints run, Ints weights, Ints inputs) { return add_dot(run, weights, inputs); }
HWY_INLINE Ints run_total(Ints run) { return run; }

#else

/// Byte products could saturate, so both sides are widened to 16 bits. Part 0 of a quad is its even values, and part 1
/// its odd ones.
inline constexpr std::size_t dot_values = 2;

HWY_INLINE void store_inputs(Ints codes, std::int32_t* words) {
  const hn::Rebind<std::int16_t, decltype(di)> narrow;
  const Ints reordered = hn::Per4LaneBlockShuffle<3, 1, 2, 0>(codes);
  hn::StoreU(hn::DemoteTo(narrow, reordered), narrow, reinterpret_cast<std::int16_t*>(words));
}

HWY_INLINE Ints load_dot_weights(const std::uint8_t* quads, std::size_t part) {
  const hn::Repartition<std::uint16_t, decltype(di)> pairs;
  const auto loaded = hn::BitCast(pairs, hn::Load(weight_bytes, quads));
  return hn::BitCast(di, part == 0 ? hn::And(loaded, hn::Set(pairs, 0xFF)) : hn::ShiftRight<8>(loaded));
}

HWY_INLINE Ints add_dot(Ints sum, Ints weights, Ints inputs) {
  const hn::Repartition<std::int16_t, decltype(di)> halves;
  return hn::Add(sum, hn::WidenMulPairwiseAdd(di, hn::BitCast(halves, weights), hn::BitCast(halves, inputs)));
}

/// A run is two 16-bit sums in each lane.
constexpr std::size_t run_quads(std::size_t bits) { return 128 >> bits; }

HWY_INLINE Ints add_to_run(Ints run, Ints weights, Ints inputs) {
  const hn::Repartition<std::int16_t, decltype(di)> halves;
  const hn::RebindToSigned<decltype(weight_bytes)> input_bytes;
  const auto pairs =
      hn::SatWidenMulPairwiseAdd(halves, hn::BitCast(weight_bytes, weights), hn::BitCast(input_bytes, inputs));
  return hn::BitCast(di, hn::Add(hn::BitCast(halves, run), pairs));
}

HWY_INLINE Ints run_total(Ints run) {
  const hn::Repartition<std::int16_t, decltype(di)> halves;
  return hn::WidenMulPairwiseAdd(di, hn::BitCast(halves, run), hn::Set(halves, 1));
}

#endif

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The exact dot product of four unsigned weights in each lane with four signed activations, in each target's best way.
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

template <class Tag, std::size_t Count>
struct Quads {
  hn::Vec<Tag> parts[Count];
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL

// VNNI does it in one instruction.
inline constexpr hn::Repartition<std::int8_t, decltype(di)> input_bytes;

using InputQuad = std::int32_t;
using InputQuads = Quads<decltype(input_bytes), 1>;
using WeightQuads = Quads<decltype(weight_bytes), 1>;

HWY_INLINE void store_quads(Ints codes, InputQuad* quads) {
  hn::StoreU(hn::DemoteTo(di8, codes), di8, reinterpret_cast<std::int8_t*>(quads));
}

HWY_INLINE InputQuads spread(InputQuad quad) { return {hn::BitCast(input_bytes, hn::Set(di, quad))}; }

HWY_INLINE WeightQuads load_quads(const std::uint8_t* codes) { return {hn::Load(weight_bytes, codes)}; }

HWY_INLINE Ints add_dot(Ints sum, const WeightQuads& weights, const InputQuads& input) {
  return hn::SumOfMulQuadAccumulate(di, weights.parts[0], input.parts[0], sum);
}

#else

// Byte products could saturate, so both sides are widened to 16 bits: the even values of a quad, then the odd ones.
inline constexpr hn::Repartition<std::int16_t, decltype(di)> words;

struct InputQuad {
  std::int32_t even;
  std::int32_t odd;
};
using InputQuads = Quads<decltype(words), 2>;
using WeightQuads = InputQuads;

HWY_INLINE void store_quads(Ints codes, InputQuad* quads) {
  const hn::Rebind<std::int16_t, decltype(di)> narrow;
  const Ints reordered = hn::Per4LaneBlockShuffle<3, 1, 2, 0>(codes);
  hn::StoreU(hn::DemoteTo(narrow, reordered), narrow, reinterpret_cast<std::int16_t*>(quads));
}

HWY_INLINE InputQuads spread(const InputQuad& quad) {
  return {hn::BitCast(words, hn::Set(di, quad.even)), hn::BitCast(words, hn::Set(di, quad.odd))};
}

HWY_INLINE WeightQuads load_quads(const std::uint8_t* codes) {
  const hn::RebindToUnsigned<decltype(words)> pairs;
  const auto loaded = hn::BitCast(pairs, hn::Load(weight_bytes, codes));
  return {hn::BitCast(words, hn::And(loaded, hn::Set(pairs, 0xFF))), hn::BitCast(words, hn::ShiftRight<8>(loaded))};
}

HWY_INLINE Ints add_dot(Ints sum, const WeightQuads& weights, const InputQuads& input) {
  sum = hn::Add(sum, hn::WidenMulPairwiseAdd(di, weights.parts[0], input.parts[0]));
  return hn::Add(sum, hn::WidenMulPairwiseAdd(di, weights.parts[1], input.parts[1]));
}

#endif

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include <bit>
#include <cstdint>

#include "kernels/block_codecs.h"
#include "kernels/block_layouts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_decoders.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// Codes are unpacked in runs of this many, which share a scale in every layout.
constexpr std::size_t run = 16;
constexpr hn::FixedTag<std::uint8_t, run> d_run;
using Run = hn::Vec<decltype(d_run)>;

HWY_INLINE Floats spread(StoredHalf half) { return from_f16(hn::Set(du16, std::bit_cast<std::uint16_t>(half))); }
HWY_INLINE Floats times(Floats unit, int factor) { return hn::Mul(unit, hn::ConvertTo(df, hn::Set(di, factor))); }

/// Run `index` of a plane whose groups of `Group` bytes hold fields of `Bits` bits, moved up by `Up` bits.
template <int Bits, std::size_t Group, int Up = 0>
HWY_INLINE Run field_run(const std::uint8_t* plane, std::size_t index) {
  constexpr std::size_t group_codes = Group * 8 / Bits;
  const std::size_t first = index * run;
  const Run bytes = hn::LoadU(d_run, plane + first / group_codes * Group + first % Group);
  // Shifting pairs of bytes is cheaper, and the mask removes what crosses over.
  const auto words = hn::BitCast(hn::Repartition<std::uint16_t, decltype(d_run)>{}, bytes);
  const int down = static_cast<int>(first % group_codes / Group) * Bits - Up;
  const auto moved = down >= 0 ? hn::ShiftRightSame(words, down) : hn::ShiftLeftSame(words, -down);
  return hn::And(hn::BitCast(d_run, moved), hn::Set(d_run, ((1 << Bits) - 1) << Up));
}

template <typename Block>
HWY_INLINE Run five_bit_run(const Block& block, std::size_t index) {
  std::uint8_t bits[8]{block.high[2 * index], block.high[2 * index + 1]};
  const Run high = hn::IfThenElseZero(hn::LoadMaskBits(d_run, bits), hn::Set(d_run, 16));
  return hn::Or(field_run<4, 16>(block.low, index), high);
}

template <typename Value>
HWY_INLINE void put_run(Run codes, float* out, const Value& value) {
  HWY_ALIGN std::uint8_t stored[run];
  hn::Store(codes, d_run, stored);
  SLIPWAY_UNROLL for (std::size_t i = 0; i < run; i += lanes) {
    const auto narrow = hn::LoadU(di8, reinterpret_cast<const std::int8_t*>(stored) + i);
    hn::StoreU(value(hn::ConvertTo(df, hn::PromoteTo(di, narrow))), df, out + i);
  }
}

HWY_INLINE void put_centred(Run codes, std::uint8_t zero, Floats scale, float* out) {
  put_run(hn::Sub(codes, hn::Set(d_run, zero)), out, [&](Floats code) SLIPWAY_INLINE { return hn::Mul(scale, code); });
}

HWY_INLINE void put_raised(Run codes, Floats scale, Floats offset, float* out) {
  put_run(codes, out, [&](Floats code) SLIPWAY_INLINE { return hn::Add(hn::Mul(scale, code), offset); });
}

HWY_INLINE void put_lowered(Run codes, Floats scale, Floats depth, float* out) {
  put_run(codes, out, [&](Floats code) SLIPWAY_INLINE { return hn::Sub(hn::Mul(scale, code), depth); });
}

HWY_INLINE void decode_run(const BlockQ40& block, std::size_t i, float* out) {
  put_centred(field_run<4, 16>(block.low, i), 8, spread(block.scale), out);
}

HWY_INLINE void decode_run(const BlockQ41& block, std::size_t i, float* out) {
  put_raised(field_run<4, 16>(block.low, i), spread(block.scale), spread(block.offset), out);
}

HWY_INLINE void decode_run(const BlockQ50& block, std::size_t i, float* out) {
  put_centred(five_bit_run(block, i), 16, spread(block.scale), out);
}

HWY_INLINE void decode_run(const BlockQ51& block, std::size_t i, float* out) {
  put_raised(five_bit_run(block, i), spread(block.scale), spread(block.offset), out);
}

HWY_INLINE void decode_run(const BlockQ2K& block, std::size_t i, float* out) {
  put_lowered(field_run<2, 32>(block.low, i), times(spread(block.scale_unit), block.factors[i] & 15),
              times(spread(block.depth_unit), block.factors[i] >> 4), out);
}

HWY_INLINE void decode_run(const BlockQ3K& block, std::size_t i, float* out) {
  const int low = (block.scales_low[i % 8] >> (i / 8 * 4)) & 15;
  const int high = (block.scales_high[i % 4] >> (i / 4 * 2)) & 3;
  const Run codes = hn::Or(field_run<2, 32>(block.low, i), field_run<1, 32, 2>(block.high, i));
  put_centred(codes, 4, times(spread(block.scale_unit), low + 16 * high - 32), out);
}

template <typename Block>
HWY_INLINE void put_with_factors(const Block& block, std::size_t i, Run codes, float* out) {
  put_lowered(codes, times(spread(block.scale_unit), block.factors.scale(i / 2)),
              times(spread(block.depth_unit), block.factors.depth(i / 2)), out);
}

HWY_INLINE void decode_run(const BlockQ4K& block, std::size_t i, float* out) {
  put_with_factors(block, i, field_run<4, 32>(block.low, i), out);
}

HWY_INLINE void decode_run(const BlockQ5K& block, std::size_t i, float* out) {
  put_with_factors(block, i, hn::Or(field_run<4, 32>(block.low, i), field_run<1, 32, 4>(block.high, i)), out);
}

HWY_INLINE void decode_run(const BlockQ6K& block, std::size_t i, float* out) {
  const Run codes = hn::Or(field_run<4, 64>(block.low, i), field_run<2, 32, 4>(block.high, i));
  put_centred(codes, 32, times(spread(block.scale_unit), block.scales[i]), out);
}

template <typename Block>
void decode_blocks(std::span<const std::byte> in, std::span<float> out) {
  for (std::size_t b = 0; b < out.size() / Block::values; ++b) {
    // No store can alias a copy, so its scales are converted once.
    Block block;
    hwy::CopyBytes<sizeof block>(&in[b * sizeof block], &block);
    SLIPWAY_UNROLL for (std::size_t i = 0; i < Block::values / run; ++i) {
      decode_run(block, i, &out[b * Block::values + i * run]);
    }
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {
namespace {

template <typename Block>
void decode(std::span<const std::byte> in, std::span<float> out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(decode_blocks<Block>)(in, out);
}

}  // namespace

void decode_q4_0(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ40>(in, out); }
void decode_q4_1(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ41>(in, out); }
void decode_q5_0(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ50>(in, out); }
void decode_q5_1(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ51>(in, out); }
void decode_q2_k(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ2K>(in, out); }
void decode_q3_k(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ3K>(in, out); }
void decode_q4_k(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ4K>(in, out); }
void decode_q5_k(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ5K>(in, out); }
void decode_q6_k(std::span<const std::byte> in, std::span<float> out) { decode<BlockQ6K>(in, out); }

}  // namespace slipway::kernels
#endif

// Two views of a block of narrow weights, for some vectors of outputs: as it is packed, and with a byte for each code.
#if defined(SLIPWAY_KERNELS_NARROW_WEIGHTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_NARROW_WEIGHTS_INL_H
#undef SLIPWAY_KERNELS_NARROW_WEIGHTS_INL_H
#else
#define SLIPWAY_KERNELS_NARROW_WEIGHTS_INL_H
#endif

#include "kernels/narrow_group.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

template <typename Group>
struct PackedBlock {
  static constexpr std::size_t bits = Group::bits;
  static constexpr std::size_t parts = Group::parts;

  const Group& group;
  std::size_t block;
  std::size_t column;

  HWY_INLINE Ints codes(std::size_t quad, std::size_t v) const {
    const auto plane = [&](std::size_t index) SLIPWAY_INLINE {
      return hn::Load(du, group.blocks[block].planes[index] + column + v * lanes);
    };
    auto result = hn::And(quad < 4 ? plane(quad) : hn::ShiftRight<4>(plane(quad - 4)), hn::Set(du, 0x0F0F0F0F));
    if constexpr (bits > 4) {
      const int shift = Group::top_shift(quad);
      const auto top = plane(Group::top_plane(quad));
      const auto moved = shift < 4 ? hn::ShiftLeftSame(top, 4 - shift) : hn::ShiftRightSame(top, shift - 4);
      result = hn::OrAnd(result, moved, hn::Set(du, Group::top_mask << 4));
    }
    return hn::BitCast(di, result);
  }

  HWY_INLINE Floats scale(std::size_t part, std::size_t v) const { return factor(0, part, v); }

  HWY_INLINE Floats offset(std::size_t part, std::size_t v) const {
    if constexpr (Group::has_minimum) return factor(1, 1, v);
    return hn::Mul(scale(part, v), hn::Set(df, Group::zero_offset));
  }

  HWY_INLINE Floats factor(std::size_t which, [[maybe_unused]] std::size_t multiplier, std::size_t v) const {
    const Floats shared = from_f16(hn::Load(du16, group.factors[which] + column + v * lanes));
    if constexpr (Group::block_count > 1) {
      const auto small = hn::Load(di8, group.blocks[block].multipliers[multiplier] + column + v * lanes);
      return hn::Mul(shared, hn::ConvertTo(df, hn::PromoteTo(di, small)));
    }
    return shared;
  }
};

template <std::size_t Bits, std::size_t Parts, std::size_t Vectors>
struct UnpackedBlock {
  static constexpr std::size_t bits = Bits;
  static constexpr std::size_t parts = Parts;

  HWY_ALIGN std::int32_t quads[narrow_block_quads][Vectors][lanes];
  HWY_ALIGN float scales[Parts][Vectors][lanes];
  HWY_ALIGN float offsets[Parts][Vectors][lanes];

  template <typename Group>
  HWY_INLINE void fill(const PackedBlock<Group>& packed) {
    for_tile<Vectors, narrow_block_quads>([&](std::size_t v, std::size_t quad)
                                              SLIPWAY_INLINE { hn::Store(packed.codes(quad, v), di, quads[quad][v]); });
    for_tile<Vectors, Parts>([&](std::size_t v, std::size_t part) SLIPWAY_INLINE {
      const Floats next_offset = packed.offset(part, v);
      hn::Store(packed.scale(part, v), df, scales[part][v]);
      hn::Store(next_offset, df, offsets[part][v]);
    });
  }

  HWY_INLINE Ints codes(std::size_t quad, std::size_t v) const { return hn::Load(di, quads[quad][v]); }
  HWY_INLINE Floats scale(std::size_t part, std::size_t v) const { return hn::Load(df, scales[part][v]); }
  HWY_INLINE Floats offset(std::size_t part, std::size_t v) const { return hn::Load(df, offsets[part][v]); }
};

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Chooses the scale and offset of sub-blocks, one sub-block in each vector lane. Lanes never meet and nothing is fused,
// so the choice does not depend on the vector width. Highway includes this file once per target.
#if defined(SLIPWAY_KERNELS_BLOCK_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_BLOCK_SEARCH_INL_H
#undef SLIPWAY_KERNELS_BLOCK_SEARCH_INL_H
#else
#define SLIPWAY_KERNELS_BLOCK_SEARCH_INL_H
#endif

#include <array>
#include <cstddef>
#include <type_traits>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

inline constexpr float largest_f16 = 65504;

/// 1 / values, or 0 where that could overflow. Nothing so small can be stored.
HWY_INLINE Floats inverse_or_zero(Floats values) {
  return hn::IfThenElseZero(hn::Gt(hn::Abs(values), hn::Set(df, 0x1p-60F)), hn::Div(hn::Set(df, 1), values));
}

HWY_INLINE Floats clamp_to(Floats values, float least, float most) {
  return hn::Min(hn::Max(values, hn::Set(df, least)), hn::Set(df, most));
}

/// Adding zero removes the sign of a zero, on which targets differ.
HWY_INLINE Halves finite_f16(Floats values) {
  return hn::BitCast(du16, hn::DemoteTo(df16, hn::Add(clamp_to(values, -largest_f16, largest_f16), hn::Zero(df))));
}

/// Rounds a scale or an offset that is stored as an f16.
struct AsHalf {
  static constexpr bool can_be_positive = true;

  HWY_INLINE Floats operator()(Floats values) const { return from_f16(finite_f16(values)); }
};

/// Rounds one that is stored as a multiple of a unit, from `Least` to `Most`.
template <int Least, int Most>
struct AsMultiple {
  static constexpr bool can_be_positive = Most > 0;
  Floats unit;
  Floats inverse;

  HWY_INLINE Floats multiple(Floats values) const { return hn::Round(clamp_to(hn::Mul(values, inverse), Least, Most)); }
  HWY_INLINE Floats operator()(Floats values) const { return hn::Mul(multiple(values), unit); }
};

/// Four values from each of the runs that start `stride` apart, one run in each 128 bits.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const float* first, std::size_t stride) {
  if constexpr (hn::MaxLanes(tag) == 4) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_fours(half, first + hn::MaxLanes(half) / 4 * stride, stride),
                       load_fours(half, first, stride));
  }
}

/// As many sub-blocks as a vector has lanes.
template <std::size_t Size>
struct SubBlocks {
  Floats values[Size];  ///< Value i of each.
  Floats lowest;
  Floats highest;

  HWY_INLINE void load(const float* first) {
    for (std::size_t i = 0; i < Size; i += 4) {
      Floats rows[4];
      SLIPWAY_UNROLL for (std::size_t r = 0; r < 4; ++r) rows[r] = load_fours(df, first + r * Size + i, 4 * Size);
      SLIPWAY_UNROLL for (int pass = 0; pass < 2; ++pass) {
        const Floats mixed[]{hn::InterleaveLower(df, rows[0], rows[2]), hn::InterleaveUpper(df, rows[0], rows[2]),
                             hn::InterleaveLower(df, rows[1], rows[3]), hn::InterleaveUpper(df, rows[1], rows[3])};
        SLIPWAY_UNROLL for (std::size_t r = 0; r < 4; ++r) rows[r] = mixed[r];
      }
      SLIPWAY_UNROLL for (std::size_t r = 0; r < 4; ++r) values[i + r] = rows[r];
      const Floats low = hn::Min(hn::Min(rows[0], rows[1]), hn::Min(rows[2], rows[3]));
      const Floats high = hn::Max(hn::Max(rows[0], rows[1]), hn::Max(rows[2], rows[3]));
      lowest = i == 0 ? low : hn::Min(lowest, low);
      highest = i == 0 ? high : hn::Max(highest, high);
    }
  }

  /// The value of the largest magnitude.
  HWY_INLINE Floats extreme() const { return hn::IfThenElse(hn::Gt(highest, hn::Neg(lowest)), highest, lowest); }
};

/// A value is stored as scale * code + offset.
struct Grid {
  Floats scale;
  Floats offset;
};

/// The grid of least loss so far. The first wins a tie.
struct BestGrid {
  Grid grid;
  Floats loss;

  HWY_INLINE BestGrid() : grid{hn::Zero(df), hn::Zero(df)}, loss{hn::Inf(df)} {}

  HWY_INLINE void consider(const Grid& other, Floats other_loss) {
    const auto better = hn::Lt(other_loss, loss);
    grid = {hn::IfThenElse(better, other.scale, grid.scale), hn::IfThenElse(better, other.offset, grid.offset)};
    loss = hn::Min(loss, other_loss);
  }
};

/// For codes from -Half to Half - 1, and no offset. Each trial puts the extreme value at -(Half + overhang) and rounds
/// the rest. The scale that fits those codes best is then rounded as it will be stored, and judged as such.
/// `importance` is a SubBlocks of weights for the squared errors, or nullptr.
template <int Half, std::size_t Size, std::size_t Trials, typename Stored, typename Importance = std::nullptr_t>
HWY_INLINE Grid search_centred(const SubBlocks<Size>& blocks, const std::array<float, Trials>& overhangs,
                               const Stored& stored, const Importance& importance = nullptr) {
  const Floats inverse = inverse_or_zero(blocks.extreme());
  Floats squares[Trials];
  Floats products[Trials];
  for (std::size_t t = 0; t < Trials; ++t) {
    const Floats steps = hn::Mul(inverse, hn::Set(df, -(Half + overhangs[t])));
    Floats square_sum = hn::Zero(df);
    Floats product_sum = hn::Zero(df);
    SLIPWAY_UNROLL for (std::size_t i = 0; i < Size; ++i) {
      const Floats code = hn::Round(clamp_to(hn::Mul(blocks.values[i], steps), -Half, Half - 1));
      Floats weighted = code;
      if constexpr (!std::is_null_pointer_v<Importance>) weighted = hn::Mul(code, importance.values[i]);
      square_sum = hn::Add(square_sum, hn::Mul(weighted, code));
      product_sum = hn::Add(product_sum, hn::Mul(weighted, blocks.values[i]));
    }
    squares[t] = square_sum;
    products[t] = product_sum;
  }
  BestGrid best;
  SLIPWAY_UNROLL for (std::size_t t = 0; t < Trials; ++t) {
    const Floats scale = stored(hn::Div(products[t], hn::Max(squares[t], hn::Set(df, 1))));
    // The squared error, less the values' own squares.
    const Floats loss = hn::Mul(scale, hn::Sub(hn::Mul(scale, squares[t]), hn::Add(products[t], products[t])));
    best.consider({scale, hn::Zero(df)}, loss);
  }
  return best.grid;
}

/// How many steps the lowest and highest value lie outside a trial grid. Under a half, so that no code needs clamping.
struct Overhang {
  float below;
  float above;
};

/// Sums over a sub-block's codes.
struct CodeSums {
  Floats codes;
  Floats squares;
  Floats products;  ///< With the values' heights above the lowest.
};

/// The same for codes from 0 to `Top`, with an offset. Leaves heights above the lowest in place of the values.
template <int Top, std::size_t Size, std::size_t Trials, typename StoredScale, typename StoredOffset>
HWY_INLINE Grid search_with_offset(SubBlocks<Size>& blocks, const std::array<Overhang, Trials>& overhangs,
                                   const StoredScale& stored_scale, const StoredOffset& stored_offset) {
  const Floats base = blocks.lowest;
  Floats heights = hn::Zero(df);
  SLIPWAY_UNROLL for (Floats& value : blocks.values) {
    value = hn::Sub(value, base);
    heights = hn::Add(heights, value);
  }
  const Floats inverse = inverse_or_zero(hn::Sub(blocks.highest, base));
  CodeSums trials[Trials];
  for (std::size_t t = 0; t < Trials; ++t) {
    const Floats steps = hn::Mul(inverse, hn::Set(df, Top + overhangs[t].below + overhangs[t].above));
    const Floats below = hn::Set(df, overhangs[t].below);
    CodeSums sums{hn::Zero(df), hn::Zero(df), hn::Zero(df)};
    SLIPWAY_UNROLL for (const Floats& height : blocks.values) {
      const Floats code = hn::Round(hn::Sub(hn::Mul(height, steps), below));
      sums = {hn::Add(sums.codes, code), hn::Add(sums.squares, hn::Mul(code, code)),
              hn::Add(sums.products, hn::Mul(code, height))};
    }
    trials[t] = sums;
  }

  const Floats one = hn::Set(df, 1);
  const Floats size = hn::Set(df, Size);
  const Floats share = hn::Set(df, 1.0F / Size);
  BestGrid best;
  SLIPWAY_UNROLL for (const CodeSums& sums : trials) {
    const Floats mean_code = hn::Mul(sums.codes, share);
    const Floats variation = hn::Sub(sums.squares, hn::Mul(sums.codes, mean_code));
    const Floats covariation = hn::Sub(sums.products, hn::Mul(heights, mean_code));
    const auto offset_for = [&](Floats scale) SLIPWAY_INLINE {
      return hn::Add(base, hn::Sub(hn::Mul(heights, share), hn::Mul(scale, mean_code)));
    };
    Floats fitted = hn::Div(covariation, hn::Max(variation, hn::Set(df, 0.5F)));
    if constexpr (!StoredOffset::can_be_positive) {
      const Floats through_zero =
          hn::Div(hn::Add(sums.products, hn::Mul(base, sums.codes)), hn::Max(sums.squares, one));
      fitted = hn::IfThenElse(hn::Gt(offset_for(fitted), hn::Zero(df)), through_zero, fitted);
    }
    // The offset is fitted to the rounded scale, which makes up for most of that rounding.
    const Floats scale = stored_scale(fitted);
    const Floats offset = stored_offset(offset_for(scale));
    const Floats bias = hn::Sub(offset, offset_for(scale));
    const Floats loss = hn::Mul(scale, hn::Sub(hn::Mul(scale, variation), hn::Add(covariation, covariation)));
    best.consider({scale, offset}, hn::Add(loss, hn::Mul(size, hn::Mul(bias, bias))));
  }
  return best.grid;
}

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "kernels/low_rank.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_rank.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

#if HWY_NATIVE_FMA

constexpr std::size_t rows_at_once = tile_rows;

HWY_INLINE Floats fused(Floats a, Floats b, Floats c) { return hn::MulAdd(a, b, c); }

#else

constexpr std::size_t rows_at_once = 1;
constexpr hn::Half<decltype(df)> half;

/// The product of two floats is exact in f64, but the sum is not, and rounding it twice can go wrong. Rounding it to
/// odd first, by its known error, makes the second rounding right.
HWY_INLINE auto fused_half(hn::Vec<decltype(half)> a, hn::Vec<decltype(half)> b, hn::Vec<decltype(half)> c) {
  const hn::Rebind<double, decltype(half)> wide;
  const hn::RebindToSigned<decltype(wide)> bits;
  const auto product = hn::Mul(hn::PromoteTo(wide, a), hn::PromoteTo(wide, b));
  const auto addend = hn::PromoteTo(wide, c);
  const auto sum = hn::Add(product, addend);
  const auto added = hn::Sub(sum, product);
  const auto error = hn::Add(hn::Sub(product, hn::Sub(sum, added)), hn::Sub(addend, added));
  const auto overshot = hn::VecFromMask(wide, hn::Lt(hn::Mul(error, sum), hn::Zero(wide)));
  const auto inexact = hn::VecFromMask(wide, hn::Gt(hn::Abs(error), hn::Zero(wide)));
  const auto truncated = hn::Add(hn::BitCast(bits, sum), hn::BitCast(bits, overshot));
  return hn::DemoteTo(half, hn::BitCast(wide, hn::OrAnd(truncated, hn::BitCast(bits, inexact), hn::Set(bits, 1))));
}

HWY_INLINE Floats fused(Floats a, Floats b, Floats c) {
  return hn::Combine(df, fused_half(hn::UpperHalf(half, a), hn::UpperHalf(half, b), hn::UpperHalf(half, c)),
                     fused_half(hn::LowerHalf(half, a), hn::LowerHalf(half, b), hn::LowerHalf(half, c)));
}

#endif

/// Updates `Rows` rows from `row` on, and as many columns from `column` on as `Vectors` vectors hold. Only a tile of
/// one vector may reach past the last column.
template <std::size_t Rows, std::size_t Vectors>
HWY_INLINE void add_tile(ConstMatrix left, ConstMatrix right, float scale, Matrix values, std::size_t row,
                         std::size_t column) {
  const std::size_t columns = Vectors == 1 ? values.columns - column : Vectors * lanes;
  Floats sums[Rows][Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
  for (std::size_t k = 0; k < left.columns; ++k) {
    Floats factors[Vectors];
    for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
      if (r == 0) factors[v] = load_or(0, &right.row(k)[column], v * lanes, columns);
      sums[r][v] = fused(hn::Set(df, left.row(row + r)[k]), factors[v], sums[r][v]);
    });
  }
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
    float* out = &values.row(row + r)[column];
    const Floats update = hn::Mul(sums[r][v], hn::Set(df, scale));
    store_within(hn::Add(load_or(0, out, v * lanes, columns), update), out, v * lanes, columns);
  });
}

void add_low_rank(ConstMatrix left, ConstMatrix right, float scale, Matrix values) {
  constexpr std::size_t tile_columns = tile_vectors * lanes;
  for (std::size_t row = 0; row < values.rows; row += rows_at_once) {
    with_constant<rows_at_once>(values.rows - row, [&]<std::size_t Rows>() SLIPWAY_INLINE {
      std::size_t column = 0;
      for (; column + tile_columns <= values.columns; column += tile_columns) {
        add_tile<Rows, tile_vectors>(left, right, scale, values, row, column);
      }
      for (; column < values.columns; column += lanes) add_tile<Rows, 1>(left, right, scale, values, row, column);
    });
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(add_low_rank);

void add_low_rank(ConstMatrix left, ConstMatrix right, float scale, Matrix values) {
  HWY_DYNAMIC_DISPATCH(add_low_rank)(left, right, scale, values);
}

}  // namespace slipway::kernels
#endif

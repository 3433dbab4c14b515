// Register tiles: a few rows by a few vectors of sums that a product keeps in registers.
#if defined(SLIPWAY_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_TILE_INL_H
#undef SLIPWAY_KERNELS_TILE_INL_H
#else
#define SLIPWAY_KERNELS_TILE_INL_H
#endif

#include <utility>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

/// The register tile of the f32 kernels: 24 sums where there are 32 registers, and 12 where there are 16.
inline constexpr std::size_t tile_rows = 6;
inline constexpr std::size_t tile_vectors = lanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// Calls `body.operator()<N>()` with N equal to `count`, which is from 1 to Most.
template <std::size_t Most, typename Body>
HWY_INLINE void with_constant(std::size_t count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body.template operator()<Most>();
}

/// Calls `body(r, v)` for each vector of a register tile. A loop, even an unrolled one, comes too late for the
/// compiler to turn the tile's array into registers reliably.
template <std::size_t Rows, std::size_t Vectors, typename Body>
HWY_INLINE void for_tile(const Body& body) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>)
      SLIPWAY_INLINE { (body(Index / Vectors, Index % Vectors), ...); }(std::make_index_sequence<Rows * Vectors>{});
}

/// The heart of every f32 product: sums[r][v] += rows[r][k] * load(k, v) for k in [first, last), in that order.
template <std::size_t Rows, std::size_t Vectors, typename Load>
HWY_INLINE void multiply_add(Floats (&sums)[Rows][Vectors], const float* const* rows, std::size_t first,
                             std::size_t last, const Load& load) {
  for (std::size_t k = first; k < last; ++k) {
    Floats right[Vectors];
    for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
      if (r == 0) right[v] = load(k, v);
      sums[r][v] = hn::MulAdd(hn::Set(df, rows[r][k]), right[v], sums[r][v]);
    });
  }
}

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "kernels/matmul_float.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/packed_matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_float.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

template <WeightFormat Format>
HWY_INLINE Floats load_weights(const std::byte* group, std::size_t index) {
  if constexpr (Format == WeightFormat::f32) {
    return hn::Load(df, reinterpret_cast<const float*>(group) + index);
  } else {
    const Halves bits = hn::Load(du16, reinterpret_cast<const std::uint16_t*>(group) + index);
    return Format == WeightFormat::f16 ? from_f16(bits) : from_bf16(bits);
  }
}

/// The weights for this many inputs stay in the first cache while every row passes.
constexpr std::size_t stretch_inputs = 64;
/// A tile asks for some of the next stretch each time that it has done this many.
constexpr std::size_t step_inputs = 8;

/// A single row needs more vectors, to have enough independent sums.
constexpr std::size_t vectors_for(std::size_t rows) {
  return rows == 1 ? std::min<std::size_t>(8, group_outputs / lanes) : tile_vectors;
}

/// The cache lines that are still to be asked for, and how many at each step.
struct Wanted {
  const std::byte* next;
  std::size_t lines;
  std::size_t step_lines;

  HWY_INLINE void step() {
    const std::size_t count = std::min(lines, step_lines);
    for (std::size_t line = 0; line < count; ++line, next += 64) __builtin_prefetch(next, 0, 2);
    lines -= count;
  }
};

/// Adds a stretch to the sums of some rows.
template <WeightFormat Format, std::size_t Rows>
HWY_NOINLINE void add_tile(ConstMatrix input, const std::byte* weights, float* out, Wanted& wanted) {
  constexpr std::size_t vectors = vectors_for(Rows);
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = input.row(r).data();
  Wanted ahead = wanted;  // A copy can live in registers.
  for (std::size_t column = 0; column < group_outputs; column += vectors * lanes) {
    const auto place = [&](std::size_t r, std::size_t v) { return out + r * group_outputs + column + v * lanes; };
    Floats sums[Rows][vectors];
    for_tile<Rows, vectors>([&](std::size_t r, std::size_t v)
                                SLIPWAY_INLINE { sums[r][v] = hn::Load(df, place(r, v)); });
    const std::size_t step = step_inputs * group_outputs / (vectors * lanes);
    for (std::size_t first = 0; first < input.columns; first += step) {
      ahead.step();
      multiply_add(sums, rows, first, std::min(first + step, input.columns),
                   [&](std::size_t k, std::size_t v) SLIPWAY_INLINE {
                     return load_weights<Format>(weights, k * group_outputs + column + v * lanes);
                   });
    }
    for_tile<Rows, vectors>([&](std::size_t r, std::size_t v)
                                SLIPWAY_INLINE { hn::Store(sums[r][v], df, place(r, v)); });
  }
  wanted = ahead;
}

template <WeightFormat Format>
void add_stretch(ConstMatrix input, const std::byte* weights, float* out, Wanted wanted) {
  // Tiles of even height: eight rows run faster as four and four than as six and two.
  for (std::size_t row = 0; row < input.rows;) {
    const std::size_t left = input.rows - row;
    const std::size_t count = left <= tile_rows ? left : std::min(tile_rows, (left + 1) / 2);
    with_constant<tile_rows>(count, [&]<std::size_t Rows>() {
      add_tile<Format, Rows>(input.part(row, Rows, 0, input.columns), weights, out + row * group_outputs, wanted);
    });
    row += count;
  }
}

template <WeightFormat Format>
void multiply_rows(ConstMatrix input, const std::byte* group, float* out) {
  constexpr std::size_t stretch_bytes = stretch_inputs * group_outputs * (Format == WeightFormat::f32 ? 4 : 2);
  const std::size_t tiles = divide_up(input.rows, tile_rows);
  const std::size_t step_lines = divide_up(stretch_bytes / 64, tiles * (stretch_inputs / step_inputs));
  std::fill_n(out, input.rows * group_outputs, 0.0F);
  for (std::size_t first = 0; first < input.columns; first += stretch_inputs, group += stretch_bytes) {
    const ConstMatrix stretch = input.part(0, input.rows, first, std::min(stretch_inputs, input.columns - first));
    const Wanted next{group + stretch_bytes, stretch_bytes / 64, step_lines};
    if (Format == WeightFormat::f32 || tiles <= 2) {
      add_stretch<Format>(stretch, group, out, next);
    } else {
      HWY_ALIGN float widened[stretch_inputs * group_outputs];
      for (std::size_t i = 0; i < stretch.columns * group_outputs; i += lanes) {
        hn::Store(load_weights<Format>(group, i), df, widened + i);
      }
      add_stretch<WeightFormat::f32>(stretch, reinterpret_cast<const std::byte*>(widened), out, next);
    }
  }
}

void multiply_floats(ConstMatrix rows, WeightFormat format, const std::byte* group, float* out) {
  if (format == WeightFormat::f32) multiply_rows<WeightFormat::f32>(rows, group, out);
  if (format == WeightFormat::f16) multiply_rows<WeightFormat::f16>(rows, group, out);
  if (format == WeightFormat::bf16) multiply_rows<WeightFormat::bf16>(rows, group, out);
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(multiply_floats);

void multiply_floats(ConstMatrix rows, WeightFormat format, const std::byte* group, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(rows, format, group, out);
}

}  // namespace slipway::kernels
#endif

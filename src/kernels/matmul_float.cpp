#include "kernels/matmul_float.h"

#include <algorithm>

#include "kernels/read_ahead.h"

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

/// A tile narrower than the group passes over it several times, this many inputs at a time, while they are in cache.
constexpr std::size_t stretch_inputs = 32;

/// A single row needs more vectors, to have enough independent sums.
constexpr std::size_t vectors_for(std::size_t rows) {
  return rows == 1 ? std::min<std::size_t>(8, group_outputs / lanes) : tile_vectors;
}

template <WeightFormat Format, std::size_t Rows>
HWY_NOINLINE void multiply_tile(ConstMatrix input, const std::byte* group, float* out, ReadAhead& ahead) {
  constexpr std::size_t vectors = vectors_for(Rows);
  constexpr bool one_pass = vectors * lanes == group_outputs;
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = input.row(r).data();
  Floats sums[Rows][vectors];
  for_tile<Rows, vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
  if (!one_pass) std::fill_n(out, Rows * group_outputs, 0.0F);
  for (std::size_t first = 0; first < input.columns; first += stretch_inputs) {
    const std::size_t last = std::min(first + stretch_inputs, input.columns);
    ahead.step();
    for (std::size_t column = 0; column < group_outputs; column += vectors * lanes) {
      const auto place = [&](std::size_t r, std::size_t v) { return out + r * group_outputs + column + v * lanes; };
      if (!one_pass)
        for_tile<Rows, vectors>([&](std::size_t r, std::size_t v)
                                    SLIPWAY_INLINE { sums[r][v] = hn::Load(df, place(r, v)); });
      multiply_add(sums, rows, first, last, [&](std::size_t k, std::size_t v) SLIPWAY_INLINE {
        return load_weights<Format>(group, k * group_outputs + column + v * lanes);
      });
      if (one_pass && last < input.columns) continue;
      for_tile<Rows, vectors>([&](std::size_t r, std::size_t v)
                                  SLIPWAY_INLINE { hn::Store(sums[r][v], df, place(r, v)); });
    }
  }
}

template <WeightFormat Format>
void multiply_rows(ConstMatrix input, const std::byte* group, float* out) {
  ReadAhead ahead{{group, PackedMatrix::bytes_needed(Format, group_outputs, input.columns)},
                  divide_up(input.rows, tile_rows),
                  divide_up(input.columns, stretch_inputs)};
  for (std::size_t row = 0; row < input.rows; row += tile_rows) {
    with_constant<tile_rows>(input.rows - row, [&]<std::size_t Rows>() {
      multiply_tile<Format, Rows>(input.part(row, Rows, 0, input.columns), group, out + row * group_outputs, ahead);
    });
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

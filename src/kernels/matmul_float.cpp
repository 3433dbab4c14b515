#include "kernels/matmul_float.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_float.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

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

template <WeightFormat Format, std::size_t Rows>
HWY_NOINLINE void multiply_tile(ConstMatrix input, const std::byte* group, float* out) {
  constexpr std::size_t vectors = Rows <= 2 ? 4 : tile_vectors;
  // A tile narrower than the group passes over it several times, a cache-sized stretch of inputs at a time.
  const std::size_t stretch = vectors * lanes == group_outputs ? input.columns : 32;
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = input.row(r).data();
  for (std::size_t first = 0; first < input.columns; first += stretch) {
    for (std::size_t column = 0; column < group_outputs; column += vectors * lanes) {
      Floats sums[Rows][vectors];
      const auto place = [&](std::size_t r, std::size_t v) { return out + r * group_outputs + column + v * lanes; };
      for_tile<Rows, vectors>([&](std::size_t r, std::size_t v) HWY_ATTR { sums[r][v] = hn::Load(df, place(r, v)); });
      multiply_add(sums, rows, first, std::min(first + stretch, input.columns),
                   [&](std::size_t k, std::size_t v)
                       HWY_ATTR { return load_weights<Format>(group, k * group_outputs + column + v * lanes); });
      for_tile<Rows, vectors>([&](std::size_t r, std::size_t v) HWY_ATTR { hn::Store(sums[r][v], df, place(r, v)); });
    }
  }
}

template <WeightFormat Format>
void multiply_rows(ConstMatrix input, const std::byte* group, float* out) {
  for (std::size_t row = 0; row < input.rows; row += tile_rows) {
    with_constant<tile_rows>(input.rows - row, [&]<std::size_t Rows>() {
      multiply_tile<Format, Rows>(input.part(row, Rows, 0, input.columns), group, out + row * group_outputs);
    });
  }
}

void multiply_floats(ConstMatrix rows, WeightFormat format, const std::byte* group, float* out) {
  std::fill_n(out, rows.rows * group_outputs, 0.0F);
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

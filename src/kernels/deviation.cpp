#include "kernels/deviation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deviation.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

Deviation deviation(std::span<const float> original, std::span<const float> moved) {
  constexpr std::size_t vectors = partial_sums / lanes;
  const std::size_t size = original.size();
  Floats squares[vectors];
  Floats errors[vectors];
  Floats largest[vectors];
  SLIPWAY_UNROLL for (std::size_t v = 0; v < vectors; ++v) squares[v] = errors[v] = largest[v] = hn::Zero(df);
  for (std::size_t first = 0; first < size; first += partial_sums) {
    SLIPWAY_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
      const Floats value = load_or(0, original.data(), first + v * lanes, size);
      const Floats error = hn::Sub(load_or(0, moved.data(), first + v * lanes, size), value);
      squares[v] = hn::Add(squares[v], hn::Mul(value, value));
      errors[v] = hn::Add(errors[v], hn::Mul(error, error));
      largest[v] = hn::Max(largest[v], hn::Abs(error));
    }
  }
  SLIPWAY_UNROLL for (std::size_t v = 1; v < vectors; ++v) largest[0] = hn::Max(largest[0], largest[v]);
  return {total_of(squares), total_of(errors), hn::ReduceMax(df, largest[0])};
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(deviation);

Deviation deviation(std::span<const float> original, std::span<const float> moved) {
  return HWY_DYNAMIC_DISPATCH(deviation)(original, moved);
}

}  // namespace slipway::kernels
#endif

#pragma once

#include <span>

namespace slipway::kernels {

/// How far some values have moved. A sum beyond f32's range is infinite.
struct Deviation {
  float original_squares = 0;
  float error_squares = 0;
  float largest_error = 0;
};

/// Every SIMD target gives the same bits.
Deviation deviation(std::span<const float> original, std::span<const float> moved);

}  // namespace slipway::kernels

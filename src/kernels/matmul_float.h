#pragma once

#include "kernels/matrix_view.h"
#include "kernels/packed_matrix.h"

namespace slipway::kernels {

/// Operand::multiply for f32, f16 and bf16 weights. Each result is one f32 sum over the inputs in order.
void multiply_floats(ConstMatrix rows, WeightFormat format, const std::byte* group, float* out);

}  // namespace slipway::kernels

#pragma once

#include <span>

#include "kernels/matrix_view.h"
#include "kernels/packed_matrix.h"

/// Operand's quantized form, whose layout depends on the SIMD target, and its product with Q8_0 weights.
/// Each block gives an exact integer dot product, and these are scaled and summed in f32 in order.
namespace slipway::kernels {

std::size_t quantized_row_bytes(std::size_t inputs);

void quantize_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                   std::byte* operand);

void multiply_q8(const std::byte* operand, std::size_t first_row, std::span<const Q8Group> group, std::span<float> out);

}  // namespace slipway::kernels

#pragma once

#include <span>

#include "kernels/matrix_view.h"
#include "kernels/weight_format.h"

/// Operand's form for weights of 4 to 6 bits, and its product with them. Each part of a block gives an exact integer
/// dot product, and these are scaled, offset and summed in f32 in order.
namespace slipway::kernels {

std::size_t narrow_row_bytes(std::size_t inputs);

void set_narrow_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                     std::byte* operand);

void multiply_narrow(const std::byte* operand, std::size_t first_row, std::size_t inputs, WeightFormat format,
                     const std::byte* group, std::span<float> out);

}  // namespace slipway::kernels

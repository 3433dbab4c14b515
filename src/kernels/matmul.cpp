#include "kernels/matmul.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/matmul_float.h"
#include "kernels/matmul_narrow.h"
#include "kernels/matmul_q8.h"

namespace slipway::kernels {

void Operand::reset(std::size_t rows, std::initializer_list<const PackedMatrix*> matrices) {
  rows_ = rows;
  has_floats_ = has_codes_ = has_quads_ = false;
  for (const PackedMatrix* matrix : matrices) {
    inputs_ = matrix->inputs();
    if (is_narrow(matrix->format())) {
      has_quads_ = true;
    } else {
      (matrix->format() == WeightFormat::q8_0 ? has_codes_ : has_floats_) = true;
    }
  }
  if (has_floats_) floats_.reserve(rows * float_stride() * sizeof(float));
  if (has_codes_) codes_.reserve(round_up(rows, row_alignment) * quantized_row_bytes(inputs_));
  if (has_quads_) quads_.reserve(round_up(rows, row_alignment) * narrow_row_bytes(inputs_));
}

// An odd number of cache lines, so that the rows of a tile do not compete for the same cache sets.
std::size_t Operand::float_stride() const { return round_up(inputs_, 32) + 16; }

std::size_t Operand::row_bytes() const {
  if (has_floats_) return inputs_ * sizeof(float);
  return has_codes_ ? quantized_row_bytes(inputs_) : narrow_row_bytes(inputs_);
}

void Operand::set(std::size_t first_row, std::size_t first_input, ConstMatrix values) {
  for (std::size_t row = 0; has_floats_ && row < values.rows; ++row) {
    std::ranges::copy(values.row(row), floats_.data<float>() + (first_row + row) * float_stride() + first_input);
  }
  if (has_codes_) quantize_rows(values, first_row, first_input, inputs_, codes_.data());
  if (has_quads_) set_narrow_rows(values, first_row, first_input, inputs_, quads_.data());
}

void Operand::multiply(std::size_t first_row, const PackedMatrix& matrix, std::size_t group,
                       std::span<float> out) const {
  if (is_narrow(matrix.format())) {
    multiply_narrow(quads_.data(), first_row, inputs_, matrix.format(), matrix.group(group), out);
  } else if (matrix.format() == WeightFormat::q8_0) {
    multiply_q8(codes_.data(), first_row,
                {reinterpret_cast<const Q8Group*>(matrix.group(group)), inputs_ / q8_block_values}, out);
  } else {
    const float* rows = floats_.data<float>() + first_row * float_stride();
    multiply_floats({rows, out.size() / group_outputs, inputs_, float_stride()}, matrix.format(), matrix.group(group),
                    out.data());
  }
}

}  // namespace slipway::kernels

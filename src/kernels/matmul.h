#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

#include "base/pages.h"
#include "kernels/matrix_view.h"
#include "kernels/packed_matrix.h"

namespace slipway::kernels {

/// A product's first row is a multiple of this.
inline constexpr std::size_t row_alignment = 6;

/// Activations [rows, inputs] in the forms that some matrices need: f32 for float weights, and for quantized ones
/// blocks of 32 int8 codes with a scale, laid out for Q8_0 or for the narrow formats.
class Operand {
 public:
  /// Drops the content and keeps the memory. All the matrices have the same number of inputs.
  void reset(std::size_t rows, std::initializer_list<const PackedMatrix*> matrices);

  std::size_t rows() const { return rows_; }
  std::size_t inputs() const { return inputs_; }

  /// The bytes that a product reads for each row.
  std::size_t row_bytes() const;

  /// Sets a rectangle. `first_input` is a multiple of 32. Different rectangles may be set from different threads.
  void set(std::size_t first_row, std::size_t first_input, ConstMatrix values);

  /// Fills `out` [rows, group_outputs], which is aligned to 64 bytes, with some rows times one group of `matrix`.
  /// A row's result does not depend on the other rows.
  void multiply(std::size_t first_row, const PackedMatrix& matrix, std::size_t group, std::span<float> out) const;

 private:
  std::size_t float_stride() const;

  std::size_t rows_ = 0;
  std::size_t inputs_ = 0;
  bool has_floats_ = false;
  bool has_codes_ = false;
  bool has_quads_ = false;
  Pages floats_;
  Pages codes_;
  Pages quads_;
};

}  // namespace slipway::kernels

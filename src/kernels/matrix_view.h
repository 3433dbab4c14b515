#pragma once

#include <cstddef>
#include <span>

namespace slipway::kernels {

/// Row-major values whose rows are `stride` apart.
template <typename T>
struct MatrixView {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;

  std::span<T> row(std::size_t index) const { return {data + index * stride, columns}; }

  MatrixView part(std::size_t first_row, std::size_t row_count, std::size_t first_column,
                  std::size_t column_count) const {
    return {data + first_row * stride + first_column, row_count, column_count, stride};
  }

  operator MatrixView<const T>() const { return {data, rows, columns, stride}; }
};

using Matrix = MatrixView<float>;
using ConstMatrix = MatrixView<const float>;

}  // namespace slipway::kernels

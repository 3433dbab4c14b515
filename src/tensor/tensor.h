#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "tensor/dtype.h"

namespace slipway {

using Shape = std::vector<std::size_t>;

/// "[576, 1536]"
std::string format_shape(const Shape& shape);

/// The size of such a tensor. Throws bad_input if it overflows, or if rows are not whole blocks.
std::uint64_t checked_bytes(DType dtype, const Shape& shape);

/// Part of a tensor seen as a matrix, whose columns are the last dimension and whose rows are all the others.
struct Rect {
  std::size_t row = 0;
  std::size_t rows = 0;
  std::size_t column = 0;
  std::size_t columns = 0;

  std::size_t values() const { return rows * columns; }
};

/// A dtype, a shape, and a way to get the values on request. Cheap to copy, immutable, and safe to read from many
/// threads.
class Tensor {
 public:
  /// Fills `out` with a rectangle that is in range and not empty, row-major and in the tensor's own dtype.
  using Reader = std::function<void(const Rect& rect, std::span<std::byte> out)>;

  /// Throws as checked_bytes does.
  Tensor(DType dtype, Shape shape, Reader reader);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return shape_.empty() ? 1 : shape_.back(); }
  std::size_t values() const { return rows() * columns(); }
  std::uint64_t bytes() const { return stored_bytes(dtype_, values()); }

  Rect whole() const { return {0, rows(), 0, columns()}; }
  Rect row_range(std::size_t first, std::size_t count) const { return {first, count, 0, columns()}; }

  /// The next piece to stream after `done_values`, which is 0 or where the last piece ended: whole rows, or part of a
  /// long one. It covers whole blocks, and is small enough to stay in a core's cache.
  Rect piece_from(std::size_t done_values) const;

  /// The stored bytes. `rect` must cover whole blocks, and `out` must have exactly its size.
  void read(const Rect& rect, std::span<std::byte> out) const;

  /// The values as f32, under the same conditions. Throws bad_input if the dtype cannot be decoded.
  void read_f32(const Rect& rect, std::span<float> out) const;
  std::vector<float> to_f32(const Rect& rect) const;

  /// All values at once: for vectors, not for weight matrices.
  std::vector<float> to_f32() const;

  /// What a merged or averaged tensor was rounded from, so that another dtype can be had in one rounding. Any other
  /// tensor, a view included, gives itself.
  const Tensor& unrounded() const { return unrounded_ ? *unrounded_ : *this; }

 private:
  friend Tensor rounded(Tensor computed, DType dtype);

  DType dtype_;
  Shape shape_;
  std::size_t rows_ = 1;
  std::shared_ptr<const Reader> reader_;
  std::shared_ptr<const Tensor> unrounded_;
};

/// A tensor that lies row-major in `source` from `offset` on.
Tensor stored_tensor(SharedBytes source, std::uint64_t offset, DType dtype, Shape shape);

Tensor tensor_from_values(std::span<const float> values, Shape shape);

}  // namespace slipway

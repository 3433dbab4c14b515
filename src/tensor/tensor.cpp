#include "tensor/tensor.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/error.h"

namespace slipway {

std::string format_shape(const Shape& shape) {
  std::string text;
  for (const std::size_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return fmt::format("[{}]", text);
}

std::uint64_t checked_bytes(DType dtype, const Shape& shape) {
  const DTypeInfo& type = info(dtype);
  if ((shape.empty() ? 1 : shape.back()) % type.block_values != 0) {
    throw Error{Kind::bad_input, "shape {} does not divide into {} blocks of {}", format_shape(shape), dtype,
                type.block_values};
  }
  constexpr std::uint64_t max_values = std::uint64_t{1} << 56;
  std::uint64_t values = 1;
  for (const std::size_t size : shape) {
    if (__builtin_mul_overflow(values, size, &values) || values > max_values) {
      throw Error{Kind::bad_input, "shape {} is too large to be real", format_shape(shape)};
    }
  }
  return stored_bytes(dtype, values);
}

Tensor::Tensor(DType dtype, Shape shape, Reader reader)
    : dtype_{dtype}, shape_{std::move(shape)}, reader_{std::make_shared<Reader>(std::move(reader))} {
  checked_bytes(dtype_, shape_);
  for (std::size_t i = 0; i + 1 < shape_.size(); ++i) rows_ *= shape_[i];
}

Rect Tensor::piece_from(std::size_t done_values) const {
  constexpr std::size_t piece_values = 128 * 1024;
  const std::size_t row = done_values / columns();
  const std::size_t column = done_values % columns();
  return {row, std::clamp<std::size_t>(piece_values / columns(), 1, rows() - row), column,
          std::min(piece_values, columns() - column)};
}

void Tensor::read(const Rect& rect, std::span<std::byte> out) const {
  const std::size_t block = info(dtype_).block_values;
  if (rect.row + rect.rows > rows() || rect.column + rect.columns > columns() || rect.column % block != 0 ||
      rect.columns % block != 0 || out.size() != stored_bytes(dtype_, rect.values())) {
    throw std::logic_error{"a tensor was read out of range, across a block, or into a buffer of the wrong size"};
  }
  if (!out.empty()) (*reader_)(rect, out);
}

void Tensor::read_f32(const Rect& rect, std::span<float> out) const {
  if (out.size() != rect.values()) throw std::logic_error{"a tensor was read into a buffer of the wrong size"};
  if (dtype_ == DType::f32) {
    read(rect, std::as_writable_bytes(out));
    return;
  }
  const auto decode = info(dtype_).decode;
  if (decode == nullptr) throw Error{Kind::bad_input, "{} values cannot be used as floating-point weights", dtype_};
  const std::size_t size = stored_bytes(dtype_, rect.values());
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(size);
  read(rect, {stored.get(), size});
  decode({stored.get(), size}, out);
}

std::vector<float> Tensor::to_f32(const Rect& rect) const {
  std::vector<float> found(rect.values());
  read_f32(rect, found);
  return found;
}

std::vector<float> Tensor::to_f32() const { return to_f32(whole()); }

Tensor stored_tensor(SharedBytes source, std::uint64_t offset, DType dtype, Shape shape) {
  const std::size_t row_bytes = stored_bytes(dtype, shape.empty() ? 1 : shape.back());
  auto reader = [source = std::move(source), offset, dtype, row_bytes](const Rect& rect, std::span<std::byte> out) {
    const std::uint64_t start = offset + rect.row * row_bytes + stored_bytes(dtype, rect.column);
    const std::size_t part_bytes = stored_bytes(dtype, rect.columns);
    if (part_bytes == row_bytes) {
      source->read_at(start, out);
      return;
    }
    for (std::size_t row = 0; row < rect.rows; ++row) {
      source->read_at(start + row * row_bytes, out.subspan(row * part_bytes, part_bytes));
    }
  };
  return Tensor{dtype, std::move(shape), std::move(reader)};
}

Tensor tensor_from_values(std::span<const float> values, Shape shape) {
  std::string bytes{reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  return stored_tensor(bytes_in_memory("values", std::move(bytes)), 0, DType::f32, std::move(shape));
}

}  // namespace slipway

#include "formats/scaled/decoding.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/arithmetic.h"
#include "formats/scaled/flat.h"

namespace slipway {
namespace {

/// Where a value's scale is, and how many values from this one on share it.
struct ScaleRun {
  std::size_t scale;
  std::size_t values;
};

ScaleRun scale_run_at(const ScaledCodes& stored, std::size_t index) {
  const std::size_t width = stored.block_columns;
  if (stored.block_rows == 0) return {index / width, width - index % width};
  const std::size_t columns = stored.shape.back();
  const std::size_t column = index % columns;
  return {index / columns / stored.block_rows * divide_up(columns, width) + column / width,
          std::min(width - column % width, columns - column)};
}

/// One code a byte.
std::vector<std::uint8_t> read_unpacked_codes(const ScaledCodes& stored, std::size_t first, std::size_t count) {
  const std::size_t first_byte = first / stored.codes_per_byte;
  std::vector<std::uint8_t> bytes(divide_up(first + count, stored.codes_per_byte) - first_byte);
  read_flat_bytes(stored.codes, first_byte, std::as_writable_bytes(std::span{bytes}));
  if (stored.codes_per_byte == 1) return bytes;
  std::vector<std::uint8_t> codes(2 * bytes.size());
  std::uint8_t* next = codes.data();
  for (const std::uint8_t pair : bytes) {
    *next++ = pair >> 4;
    *next++ = pair & 0xF;
  }
  if (first % 2 != 0) codes.erase(codes.begin());
  return codes;
}

/// `out` is part of one row, or whole rows.
void decode_flat(const ScaledCodes& stored, std::span<const float> levels, std::size_t first, std::span<float> out) {
  const std::vector<std::uint8_t> codes = read_unpacked_codes(stored, first, out.size());
  const std::size_t first_scale = scale_run_at(stored, first).scale;
  std::vector<float> scales(scale_run_at(stored, first + out.size() - 1).scale + 1 - first_scale);
  read_flat_f32(stored.scales, first_scale, scales);

  const float factor = stored.factor;
  // Adding minus zero changes no value, not even the sign of a zero.
  const float offset = stored.offset == 0 ? -0.0F : stored.offset;
  for (std::size_t i = 0; i < out.size();) {
    const ScaleRun run = scale_run_at(stored, first + i);
    const float scale = scales[run.scale - first_scale];
    for (const std::size_t end = std::min(i + run.values, out.size()); i < end; ++i) {
      out[i] = levels[codes[i]] * scale * factor + offset;
    }
  }
}

}  // namespace

Tensor decode_scaled(ScaledCodes stored) {
  Shape shape = stored.shape;
  return {DType::f32, std::move(shape), [stored = std::move(stored)](const Rect& rect, std::span<std::byte> out) {
            const std::span values{reinterpret_cast<float*>(out.data()), rect.values()};
            const std::vector<float> levels = stored.levels();
            const std::size_t columns = stored.shape.back();
            const std::size_t rows_at_once = rect.columns == columns ? rect.rows : 1;
            for (std::size_t row = 0; row < rect.rows; row += rows_at_once) {
              decode_flat(stored, levels, (rect.row + row) * columns + rect.column,
                          values.subspan(row * rect.columns, rows_at_once * rect.columns));
            }
          }};
}

Tensor share_of_scales(ScaledCodes stored, float share, float least) {
  stored.levels = [] { return std::vector<float>(256, 1); };
  stored.factor = share;
  stored.offset = least;
  return decode_scaled(std::move(stored));
}

TensorIndex::TensorIndex(const Checkpoint& checkpoint) {
  for (const NamedTensor& named : checkpoint.tensors) tensors_.emplace(named.name, &named.tensor);
}

const Tensor* TensorIndex::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : found->second;
}

}  // namespace slipway

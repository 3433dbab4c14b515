#include "tensor/transforms.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "kernels/block_codecs.h"
#include "kernels/codecs.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

Error cannot_store(double value, const DTypeInfo& type) {
  return Error{Kind::bad_input, "holds the value {:.9g}, which {} cannot store{}", value, type.name,
               std::isfinite(value) ? "; choose a type with a wider range" : ""};
}

/// An infinity that was decoded from f64 may have been finite there.
void check_f64_range(const Tensor& source, const Rect& rect, const DTypeInfo& type) {
  std::vector<double> values(rect.values());
  source.read(rect, std::as_writable_bytes(std::span{values}));
  for (const double value : values) {
    if (std::isfinite(value) && std::isinf(static_cast<float>(value))) throw cannot_store(value, type);
  }
}

void settle_overflows(std::span<float> values, const DTypeInfo& type, Overflow overflow) {
  for (float& value : values) {
    if (std::isfinite(value) ? std::abs(value) < type.overflow : type.block_values == 1) continue;
    if (overflow == Overflow::refuse || type.block_values > 1) throw cannot_store(value, type);
    value = std::copysign(INFINITY, value);
  }
}

/// Reads columns that need not be whole blocks of `source`.
void read_unaligned(const Tensor& source, const Rect& rect, std::span<float> out) {
  const std::size_t block = info(source.dtype()).block_values;
  const std::size_t skipped = rect.column % block;
  const Rect wide{rect.row, rect.rows, rect.column - skipped, round_up(skipped + rect.columns, block)};
  if (wide.columns == rect.columns) {
    source.read_f32(rect, out);
    return;
  }
  std::vector<float> values(wide.values());
  source.read_f32(wide, values);
  for (std::size_t row = 0; row < rect.rows; ++row) {
    std::copy_n(&values[row * wide.columns + skipped], rect.columns, &out[row * rect.columns]);
  }
}

/// Calls `encode(rect, first, values, bytes)` for strips of a rectangle's values, each from its value `first` on. A
/// strip stays in the cache from encoding to metering.
template <typename Encode>
Tensor encoded(Tensor source, const DTypeInfo& type, Overflow overflow, std::shared_ptr<ErrorMeter> meter,
               Encode encode) {
  if (type.encode == nullptr || info(source.dtype()).decode == nullptr) {
    throw Error{Kind::bad_input, "cannot convert {} values to {}", source.dtype(), type.dtype};
  }
  Shape shape = source.shape();
  auto reader = [source = std::move(source), &type, overflow, meter = std::move(meter), encode = std::move(encode)](
                    const Rect& rect, std::span<std::byte> out) {
    const auto buffer = std::make_unique_for_overwrite<float[]>(rect.values());
    const std::span values{buffer.get(), rect.values()};
    read_unaligned(source, rect, values);
    if (const float largest = kernels::max_magnitude(values); std::isnan(largest) || largest >= type.overflow) {
      if (source.dtype() == DType::f64 && overflow == Overflow::refuse) check_f64_range(source, rect, type);
      settle_overflows(values, type, overflow);
    }
    constexpr std::size_t strip_values = 8192;
    alignas(64) float restored[strip_values];
    for (std::size_t first = 0; first < values.size(); first += strip_values) {
      const auto strip = values.subspan(first, std::min(strip_values, values.size() - first));
      const auto stored = out.subspan(stored_bytes(type.dtype, first), stored_bytes(type.dtype, strip.size()));
      encode(rect, first, strip, stored);
      if (!meter) continue;
      type.decode(stored, {restored, strip.size()});
      meter->add(strip, {restored, strip.size()});
    }
  };
  return {type.dtype, std::move(shape), std::move(reader)};
}

template <std::size_t Size>
void transpose_values(const std::byte* in, std::size_t rows, std::size_t columns, std::byte* out) {
  constexpr std::size_t tile = 16;
  for (std::size_t first = 0; first < rows; first += tile) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = first; row < std::min(first + tile, rows); ++row) {
        std::memcpy(out + (column * rows + row) * Size, in + (row * columns + column) * Size, Size);
      }
    }
  }
}

/// The first dimension is a matrix's rows but a vector's columns. This gives both the same treatment.
struct FirstDimension {
  std::size_t Rect::* start;
  std::size_t Rect::* count;

  explicit FirstDimension(const Tensor& tensor)
      : start{tensor.shape().size() == 1 ? &Rect::column : &Rect::row},
        count{tensor.shape().size() == 1 ? &Rect::columns : &Rect::rows} {
    if (tensor.shape().empty() || tensor.shape().size() > 2) throw std::logic_error{"expected a matrix or a vector"};
  }

  Rect narrowed(Rect rect, std::size_t first, std::size_t size) const {
    rect.*start = first;
    rect.*count = size;
    return rect;
  }
};

Shape with_first_dimension(Shape shape, std::size_t size) {
  shape.front() = size;
  return shape;
}

}  // namespace

Tensor cast(Tensor source, DType dtype, Overflow overflow, std::shared_ptr<ErrorMeter> meter) {
  if (source.dtype() == dtype) return source;
  return encoded(std::move(source), info(dtype), overflow, std::move(meter),
                 [encode = info(dtype).encode](const Rect&, std::size_t, auto in, auto out) { encode(in, out); });
}

Tensor weighted_q6_k(Tensor source, std::vector<float> importance, std::shared_ptr<ErrorMeter> meter) {
  if (importance.size() != source.columns()) throw std::logic_error{"every column needs an importance"};
  const DTypeInfo& type = info(DType::q6_k);
  auto encode = [&type, importance = std::move(importance)](const Rect& rect, std::size_t first, auto in, auto out) {
    for (std::size_t i = 0; i < in.size(); i += type.block_values) {
      const std::size_t column = rect.column + (first + i) % rect.columns;
      kernels::encode_weighted_q6_k(in.subspan(i, type.block_values),
                                    std::span{importance}.subspan(column, type.block_values),
                                    out.subspan(stored_bytes(type.dtype, i), type.block_bytes));
    }
  };
  return encoded(std::move(source), type, Overflow::refuse, std::move(meter), std::move(encode));
}

Tensor rounded(Tensor computed, DType dtype) {
  Tensor result = cast(computed, dtype);
  result.unrounded_ = std::make_shared<const Tensor>(std::move(computed));
  return result;
}

Tensor transpose(Tensor source) {
  if (source.shape().size() != 2) throw std::logic_error{"only a matrix can be transposed"};
  if (info(source.dtype()).block_values > 1) source = cast(std::move(source), DType::f32);
  const DType dtype = source.dtype();
  Shape shape{source.columns(), source.rows()};
  return {dtype, std::move(shape), [source = std::move(source)](const Rect& rect, std::span<std::byte> out) {
            const auto stored = std::make_unique_for_overwrite<std::byte[]>(out.size());
            source.read({rect.column, rect.columns, rect.row, rect.rows}, {stored.get(), out.size()});
            auto* move_values = transpose_values<8>;
            const std::size_t size = info(source.dtype()).block_bytes;
            if (size == 1) move_values = transpose_values<1>;
            if (size == 2) move_values = transpose_values<2>;
            if (size == 4) move_values = transpose_values<4>;
            move_values(stored.get(), rect.columns, rect.rows, out.data());
          }};
}

Tensor slice(Tensor source, std::size_t first, std::size_t count) {
  const FirstDimension axis{source};
  if (first + count > source.shape().front()) throw std::logic_error{"a slice is out of range"};
  const DType dtype = source.dtype();
  Shape shape = with_first_dimension(source.shape(), count);
  return {dtype, std::move(shape), [source = std::move(source), axis, first](Rect rect, std::span<std::byte> out) {
            rect.*axis.start += first;
            source.read(rect, out);
          }};
}

Tensor concatenate(std::vector<Tensor> parts) {
  const FirstDimension axis{parts.at(0)};
  const bool mixed = std::ranges::any_of(parts, [&](const Tensor& part) { return part.dtype() != parts[0].dtype(); });
  const DType dtype = mixed ? DType::f32 : parts[0].dtype();
  Shape shape = with_first_dimension(parts[0].shape(), 0);
  for (Tensor& part : parts) {
    if (with_first_dimension(part.shape(), shape.front()) != shape) throw std::logic_error{"parts differ in width"};
    shape.front() += part.shape().front();
    part = cast(std::move(part), dtype);
  }
  return {dtype, std::move(shape), [parts = std::move(parts), axis](const Rect& rect, std::span<std::byte> out) {
            std::size_t part_start = 0;
            for (const Tensor& part : parts) {
              const std::size_t begin = std::max(rect.*axis.start, part_start);
              const std::size_t end = std::min(rect.*axis.start + rect.*axis.count, part_start + part.shape().front());
              if (begin < end) {
                const Rect piece = axis.narrowed(rect, begin - part_start, end - begin);
                const std::size_t size = stored_bytes(part.dtype(), piece.values());
                part.read(piece, out.first(size));
                out = out.subspan(size);
              }
              part_start += part.shape().front();
            }
          }};
}

Tensor permute(Tensor source, std::function<std::size_t(std::size_t)> source_index) {
  const FirstDimension axis{source};
  const DType dtype = source.dtype();
  Shape shape = source.shape();
  auto reader = [source = std::move(source), source_index = std::move(source_index), axis](const Rect& rect,
                                                                                           std::span<std::byte> out) {
    std::vector<std::size_t> indices(rect.*axis.count);
    for (std::size_t i = 0; i < indices.size(); ++i) indices[i] = source_index(rect.*axis.start + i);
    const std::size_t item_bytes = out.size() / indices.size();
    const auto [lowest, highest] = std::ranges::minmax(indices);
    const std::size_t reach = highest - lowest + 1;
    if (reach > 2 * indices.size()) {
      for (std::size_t i = 0; i < indices.size(); ++i) {
        source.read(axis.narrowed(rect, indices[i], 1), out.subspan(i * item_bytes, item_bytes));
      }
      return;
    }
    // Permutations are mostly local, so one read of the whole neighbourhood beats a read per row.
    const auto nearby = std::make_unique_for_overwrite<std::byte[]>(reach * item_bytes);
    source.read(axis.narrowed(rect, lowest, reach), {nearby.get(), reach * item_bytes});
    for (std::size_t i = 0; i < indices.size(); ++i) {
      std::memcpy(&out[i * item_bytes], &nearby[(indices[i] - lowest) * item_bytes], item_bytes);
    }
  };
  return {dtype, std::move(shape), std::move(reader)};
}

}  // namespace slipway

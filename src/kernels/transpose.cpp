#include "kernels/transpose.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// A square whose rows are 16 bytes. Interleaving its upper rows with its lower ones moves one bit of each value's row
/// number into its column number.
template <typename Value>
HWY_INLINE void transpose_square(const std::byte* in, std::size_t in_bytes, std::byte* out, std::size_t out_bytes) {
  constexpr std::size_t side = 16 / sizeof(Value);
  constexpr int side_bits = std::countr_zero(side);
  const hn::Full128<Value> d;
  const hn::Full128<std::uint8_t> bytes;
  hn::Vec<decltype(d)> rows[side];
  SLIPWAY_UNROLL for (std::size_t i = 0; i < side; ++i) {
    rows[i] = hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(in + i * in_bytes)));
  }
  SLIPWAY_UNROLL for (int bit = 0; bit < side_bits; ++bit) {
    hn::Vec<decltype(d)> mixed[side];
    SLIPWAY_UNROLL for (std::size_t i = 0; i < side / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + side / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + side / 2]);
    }
    SLIPWAY_UNROLL for (std::size_t i = 0; i < side; ++i) rows[i] = mixed[i];
  }
  SLIPWAY_UNROLL for (std::size_t i = 0; i < side; ++i) {
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, reinterpret_cast<std::uint8_t*>(out + i * out_bytes));
  }
}

template <typename Value>
void transpose_matrix(const std::byte* in, std::size_t rows, std::size_t columns, std::byte* out,
                      std::size_t out_stride) {
  constexpr std::size_t size = sizeof(Value);
  constexpr std::size_t side = 16 / size;
  // Enough to fill whole cache lines of `out`, and few enough that their lines of `in` last until the next column.
  constexpr std::size_t tile_rows = 128 / size;
  const std::size_t square_rows = rows - rows % side;
  const std::size_t square_columns = columns - columns % side;
  for (std::size_t first = 0; first < square_rows; first += tile_rows) {
    const std::size_t end = std::min(first + tile_rows, square_rows);
    for (std::size_t column = 0; column < square_columns; column += side) {
      for (std::size_t row = first; row < end; row += side) {
        transpose_square<Value>(in + (row * columns + column) * size, columns * size,
                                out + (column * out_stride + row) * size, out_stride * size);
      }
    }
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = row < square_rows ? square_columns : 0; column < columns; ++column) {
      std::memcpy(out + (column * out_stride + row) * size, in + (row * columns + column) * size, size);
    }
  }
}

void transpose(std::span<const std::byte> in, std::size_t columns, std::size_t value_bytes, std::byte* out,
               std::size_t out_stride) {
  const std::size_t rows = in.size() / value_bytes / columns;
  if (value_bytes == 2) {
    transpose_matrix<std::uint16_t>(in.data(), rows, columns, out, out_stride);
  } else {
    transpose_matrix<std::uint32_t>(in.data(), rows, columns, out, out_stride);
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(transpose);

void transpose(std::span<const std::byte> in, std::size_t columns, std::size_t value_bytes, std::byte* out,
               std::size_t out_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(in, columns, value_bytes, out, out_stride);
}

}  // namespace slipway::kernels
#endif

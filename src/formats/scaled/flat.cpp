#include "formats/scaled/flat.h"

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"

namespace slipway {

void read_flat_bytes(const Tensor& tensor, std::size_t first_byte, std::span<std::byte> out) {
  const std::size_t value_bytes = stored_bytes(tensor.dtype(), 1);
  if (const std::size_t skipped = first_byte % value_bytes; skipped != 0 || out.size() % value_bytes != 0) {
    std::vector<std::byte> whole(round_up(skipped + out.size(), value_bytes));
    read_flat_bytes(tensor, first_byte - skipped, whole);
    std::copy_n(&whole[skipped], out.size(), out.begin());
    return;
  }
  const std::size_t columns = tensor.columns();
  for (std::size_t next = first_byte / value_bytes; !out.empty();) {
    const std::size_t left = out.size() / value_bytes;
    const std::size_t column = next % columns;
    const std::size_t rows = column == 0 ? std::max<std::size_t>(left / columns, 1) : 1;
    const Rect rect{next / columns, rows, column, std::min(left, columns - column)};
    tensor.read(rect, out.first(rect.values() * value_bytes));
    out = out.subspan(rect.values() * value_bytes);
    next += rect.values();
  }
}

void read_flat_f32(const Tensor& tensor, std::size_t first, std::span<float> out) {
  std::vector<std::byte> stored(stored_bytes(tensor.dtype(), out.size()));
  read_flat_bytes(tensor, stored_bytes(tensor.dtype(), first), stored);
  info(tensor.dtype()).decode(stored, out);
}

}  // namespace slipway

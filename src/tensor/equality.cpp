#include "tensor/equality.h"

#include <cstring>

#include "base/interrupt.h"
#include "tensor/transforms.h"

namespace slipway {

bool same_values(const Tensor& first, const Tensor& second) {
  if (first.shape() != second.shape()) return false;
  if (first.dtype() != second.dtype()) {
    return info(first.dtype()).floating && info(second.dtype()).floating &&
           same_values(cast(first, DType::f32), cast(second, DType::f32));
  }
  std::vector<std::byte> first_bytes;
  std::vector<std::byte> second_bytes;
  for (std::size_t done = 0; done < first.values();) {
    throw_if_interrupted();
    const Rect rect = first.piece_from(done);
    first_bytes.resize(stored_bytes(first.dtype(), rect.values()));
    second_bytes.resize(first_bytes.size());
    first.read(rect, first_bytes);
    second.read(rect, second_bytes);
    if (std::memcmp(first_bytes.data(), second_bytes.data(), first_bytes.size()) != 0) return false;
    done += rect.values();
  }
  return true;
}

}  // namespace slipway

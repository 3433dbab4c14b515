#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "tensor/tensor.h"

namespace slipway {

/// Where the elements of a view lie in a file.
struct StridedLayout {
  DType dtype{};
  std::uint64_t offset = 0;  ///< Of the first element, in bytes.
  Shape sizes;
  std::vector<std::size_t> strides;  ///< In elements, one for each size.

  auto operator<=>(const StridedLayout&) const = default;
};

/// The view's values, row-major. The caller has checked that every element is in `source`.
Tensor strided_tensor(SharedBytes source, StridedLayout layout);

}  // namespace slipway

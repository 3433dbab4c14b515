#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/tensor.h"

namespace slipway {

/// The two parts of a complex number count apart.
struct ValueStats {
  std::uint64_t nan = 0;
  std::uint64_t infinite = 0;
  bool all_zero = false;  ///< Also of -0, but not of an empty tensor.
};

/// Reads every value once, in memory that does not grow with any tensor.
std::vector<ValueStats> scan_values(std::span<const Tensor> tensors, std::size_t threads);

}  // namespace slipway

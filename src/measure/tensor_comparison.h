#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "tensor/tensor.h"

namespace slipway {

/// How far a tensor's values are from a reference's. NaN equals NaN, and 0 equals -0.
struct TensorComparison {
  std::uint64_t differing_values = 0;
  std::uint64_t differing_nonfinite = 0;  ///< Those of them that are NaN or infinite on either side.

  /// Both are infinite if a value that is not finite differs, and NaN for c64 and f4_x2, which are compared as bytes.
  double max_abs_diff = 0;
  double relative_rms_error = 0;  ///< |other - reference| / |reference|. Also infinite if the reference is all zero.

  bool equal() const { return differing_values == 0; }
};

/// Compares two tensors of one shape and any two dtypes, rounding neither. It holds a few megabytes a thread, and the
/// result does not depend on the pool's size. Not to be called from one of the pool's tasks.
TensorComparison compare_tensors(const Tensor& reference, const Tensor& other, ThreadPool& pool);

/// Whether they also have the same dtype, shape and bits. It stops reading at the first difference.
bool same_bytes(const Tensor& reference, const Tensor& other, ThreadPool& pool);

}  // namespace slipway

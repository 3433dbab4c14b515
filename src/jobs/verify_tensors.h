#pragma once

#include <cstddef>
#include <string>

#include "base/thread_pool.h"
#include "tensor/checkpoint.h"

namespace slipway {

struct TensorCheck {
  std::size_t compared = 0;
  std::size_t quantized = 0;  ///< How many of them were held to a rounding bound.
  std::string failure;        ///< Empty if the artifact has the source's tensors and no others.
};

/// Compares every value exactly, after rounding the source to the artifact's type, or for a bitsandbytes or FP8 weight
/// within the rounding that its scale allows. Either side may leave out a tied tensor that loading restores.
TensorCheck check_tensors(const Checkpoint& source, const Checkpoint& artifact, ThreadPool& pool);

}  // namespace slipway

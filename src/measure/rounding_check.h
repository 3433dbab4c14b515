#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "formats/scaled/decoding.h"

namespace slipway {

struct RoundingCheck {
  std::uint64_t values_beyond = 0;  ///< Further from the original's than quantizing can have moved them.
  float largest_error = 0;
};

/// Holds each value of `restored` against that of `original`, within the tolerance of `quantized`. All have one shape.
/// The original may have been cast to 16 bits before it was quantized. The result does not depend on the pool's size.
RoundingCheck check_rounding(const Tensor& original, const Tensor& restored, const QuantizedWeight& quantized,
                             ThreadPool& pool);

}  // namespace slipway

#pragma once

#include "tensor/dtype.h"

namespace slipway {

/// Whether its values are weights as they stand, with no scale kept beside them: f64, f32, f16 or bf16.
inline bool holds_weights(DType dtype) {
  const DTypeInfo& type = info(dtype);
  return type.floating && type.block_values == 1 && type.block_bytes > 1;
}

}  // namespace slipway

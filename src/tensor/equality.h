#pragma once

#include "tensor/tensor.h"

namespace slipway {

/// Whether two tensors have one shape and the same bytes, or, if they are of different floating types, the same values.
/// Reads a little at a time, and stops at the first difference.
bool same_values(const Tensor& first, const Tensor& second);

}  // namespace slipway

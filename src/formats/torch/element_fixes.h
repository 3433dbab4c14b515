#pragma once

#include "tensor/tensor.h"

/// What torch.load does to each element after it has read it.
namespace slipway {

Tensor byte_swapped(const Tensor& source);

/// Throws bad_input for a dtype that PyTorch cannot negate.
Tensor negated(const Tensor& source);

Tensor conjugated(const Tensor& source);

}  // namespace slipway

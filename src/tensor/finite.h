#pragma once

#include "tensor/tensor.h"

namespace slipway {

/// The same tensor, but reading throws bad_input at NaN and infinity. It tests the stored bits as they pass.
Tensor require_finite(Tensor source);

}  // namespace slipway

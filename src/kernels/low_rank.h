#pragma once

#include "kernels/matrix_view.h"

namespace slipway::kernels {

/// values += (left x right) * scale, for `left` of [rows, rank] and `right` of [rank, columns]. Each product is a chain
/// of fused multiply-adds from zero, in the order of the rank; scaling and adding then round once each. So a value's
/// bits depend neither on the SIMD target nor on what else is in the call.
void add_low_rank(ConstMatrix left, ConstMatrix right, float scale, Matrix values);

}  // namespace slipway::kernels

#pragma once

#include "tensor/tensor.h"

namespace slipway {

/// The transpose of a matrix of 2- or 4-byte values, for streaming it once from start to end. A few of its rows would
/// take a read for every row of `source`, so they are made in bands of up to `band_bytes`. The threads that ask for a
/// band share the work of filling it, and it is freed when all of it has been asked for.
Tensor transpose_in_bands(Tensor source, std::size_t band_bytes = 32 << 20);

}  // namespace slipway

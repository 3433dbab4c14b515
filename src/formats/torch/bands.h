#pragma once

#include "tensor/tensor.h"

namespace slipway {

/// The same tensor, for a source where a few rows cost nearly as much to read as `wanted_rows` do. It is read in bands
/// of up to that many rows, each kept until all of it has been asked for. The bands of all tensors share 64 MiB.
Tensor read_in_bands(Tensor source, std::size_t wanted_rows);

}  // namespace slipway

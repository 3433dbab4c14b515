#pragma once

#include <cstddef>
#include <span>

#include "tensor/tensor.h"

/// A tensor as one row-major run, since groups of values may cross its rows. Its dtype must have no blocks.
namespace slipway {

/// The stored bytes from `first_byte` on, which need not be whole values.
void read_flat_bytes(const Tensor& tensor, std::size_t first_byte, std::span<std::byte> out);

/// The values from index `first` on. The dtype must be floating.
void read_flat_f32(const Tensor& tensor, std::size_t first, std::span<float> out);

}  // namespace slipway

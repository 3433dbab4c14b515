#pragma once

#include <functional>
#include <vector>

#include "tensor/tensor.h"

/// Lazy views: nothing is read until the result is.
namespace slipway {

/// Rounds or quantizes to `dtype`. Reading throws bad_input at a finite value that `dtype` cannot hold, and at NaN or
/// infinity if it is quantized.
Tensor cast(Tensor source, DType dtype);

/// A cast that remembers `computed`, for Tensor::unrounded.
Tensor rounded(Tensor computed, DType dtype);

/// Of a matrix. A quantized one is decoded to f32.
Tensor transpose(Tensor source);

/// A range of the first dimension of a matrix or a vector.
Tensor slice(Tensor source, std::size_t first, std::size_t count);

/// Matrices or vectors joined along the first dimension. Parts of different dtypes are joined in f32.
Tensor concatenate(std::vector<Tensor> parts);

/// Index i of the first dimension of a matrix or a vector becomes the source's index `source_index(i)`.
Tensor permute(Tensor source, std::function<std::size_t(std::size_t)> source_index);

}  // namespace slipway

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tensor/tensor.h"

/// Lazy views: nothing is read until the result is.
namespace slipway {

class ErrorMeter;

/// What becomes of a finite value that a type cannot hold.
enum class Overflow { refuse, to_infinity };

/// Rounds as PyTorch does, which takes f64 through f32, or quantizes. Reading throws bad_input at an overflow that is
/// refused, and at NaN or infinity if `dtype` is quantized. Whatever is read is added to `meter`.
Tensor cast(Tensor source, DType dtype, Overflow overflow = Overflow::refuse, std::shared_ptr<ErrorMeter> meter = {});

/// A cast to q6_k in which the squared error in each column counts `importance` times.
Tensor weighted_q6_k(Tensor source, std::vector<float> importance, std::shared_ptr<ErrorMeter> meter = {});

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

#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <span>

#include "kernels/deviation.h"
#include "tensor/tensor.h"

namespace slipway {

class ErrorMeter;

/// A way to turn a matrix into a tensor of codes and one of scales, a scale for each group of consecutive values.
struct ScaledEncoding {
  std::size_t group_values = 0;
  std::size_t codes_per_byte = 1;
  DType code_dtype = DType::u8;
  Shape code_shape;
  DType scale_dtype = DType::f32;
  Shape scale_shape;  ///< A vector, or a matrix of one column.
  /// One of kernels/scaled_codes.h.
  std::function<kernels::Deviation(std::span<const float>, std::span<std::byte>, std::span<float>)> encode;
  float overflow = std::numeric_limits<float>::infinity();  ///< The smallest magnitude that it cannot store.
};

struct EncodedMatrix {
  Tensor codes;
  Tensor scales;
};

/// Both are lazy, and may be read in any order and from many threads. Reading the codes notes their error in `meter`
/// and keeps their scales until those are read, so a writer that puts the codes first reads `matrix` once. Any other
/// scale is computed when it is asked for. Reading throws bad_input at a value that cannot be stored.
EncodedMatrix encode_scaled(Tensor matrix, ScaledEncoding encoding, std::shared_ptr<ErrorMeter> meter);

}  // namespace slipway

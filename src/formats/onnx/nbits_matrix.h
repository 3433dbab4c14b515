#pragma once

#include <memory>
#include <vector>

#include "tensor/error_meter.h"
#include "tensor/tensor.h"

namespace slipway {

/// A matrix as MatMulNBits takes it. Its rows are filled up with zeros to whole blocks.
struct NbitsMatrix {
  Tensor codes;                             ///< u8 [rows, bytes of a row]
  Tensor scales;                            ///< [rows, blocks of a row]
  std::shared_ptr<const ErrorMeter> error;  ///< Of the codes that have been read.
};

/// `source` must hold only values that are finite in `scale_type`. Reading the codes keeps their scales until those
/// are read, so that `source` is read once. Beyond `kept_bytes` of them, or in another order, scales are found again.
/// `importance` is as choose_nbits_scales takes it.
NbitsMatrix quantize_nbits(Tensor source, std::vector<float> importance, std::size_t bits, DType scale_type,
                           std::size_t kept_bytes = 64 << 20);

}  // namespace slipway

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "tensor/checkpoint.h"

namespace slipway {

class ErrorMeter;

/// The codes and then the scales that compressed-tensors saves for a linear module whose weight is `matrix`,
/// [outputs, inputs] in f32, f16 or bf16.
std::vector<NamedTensor> fp8_tensors(const std::string& module, const Tensor& matrix,
                                     std::shared_ptr<ErrorMeter> meter);

/// `quantization_config` for the library's FP8_DYNAMIC scheme, which needs no calibration, on all other linear modules.
Json fp8_config(std::span<const std::string> ignored);

}  // namespace slipway

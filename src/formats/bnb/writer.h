#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "tensor/checkpoint.h"

namespace slipway {

class ErrorMeter;

enum class BnbType { int8, nf4 };

/// The tensors that bitsandbytes saves for a linear module whose weight is `matrix`, [outputs, inputs] in f32, f16 or
/// bf16. The codes come first.
std::vector<NamedTensor> bnb_tensors(BnbType type, const std::string& module, const Tensor& matrix,
                                     std::shared_ptr<ErrorMeter> meter);

/// `quantization_config` for weights that were `dtype`. Without `skipped`, transformers chooses what to skip.
Json bnb_config(BnbType type, DType dtype, const std::optional<std::vector<std::string>>& skipped);

/// The text of Pruna's smash_config.json.
std::string smash_config(BnbType type, bool generates_text);

}  // namespace slipway

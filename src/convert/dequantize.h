#pragma once

#include "formats/scaled/decoding.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// The bitsandbytes or FP8 weights among a checkpoint's stored tensors, laid out as the unquantized model has them.
/// Finds none without a config, or under another method such as GPTQ. Throws bad_input if they are incomplete.
Quantization find_quantization(const Checkpoint& stored);

/// The model that the codes stand for, with no `quantization_config`. Each weight is decoded lazily in f32, and rounded
/// once to the type that the other tensors have. The scales are listed in `consumed`.
Checkpoint dequantize(Checkpoint stored, const Quantization& quantization);

}  // namespace slipway

#pragma once

#include "formats/scaled/decoding.h"

namespace slipway {

/// The weights that bitsandbytes quantized, found by their tensors' names: LLM.int8, NF4 and FP4. Reads only the few
/// bytes that describe each one. Throws bad_input if a weight's tensors are incomplete or do not fit one another.
Quantization read_bnb(const Checkpoint& checkpoint);

}  // namespace slipway

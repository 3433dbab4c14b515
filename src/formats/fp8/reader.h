#pragma once

#include "base/field.h"
#include "formats/scaled/decoding.h"

namespace slipway {

/// The E4M3 weights of a checkpoint whose `quantization_config` is `config`, with a scale for each tensor, row, group
/// or block. It finds none unless that is all there is to the quantization, as it is not with other types, rotations or
/// fused experts. Reads no values. Throws bad_input if a weight's scales are missing or do not fit it.
Quantization read_fp8(const Checkpoint& checkpoint, const Field& config);

}  // namespace slipway

#pragma once

#include <string>
#include <vector>

#include "formats/gguf/metadata.h"
#include "model/spec.h"
#include "tensor/checkpoint.h"

/// RoPE's settings in GGUF. Some are keys, which start with `prefix`, and some are tensors.
namespace slipway {

/// Whether llama.cpp has no keys for it, so that it takes a tensor with a divisor for each frequency.
bool needs_divisors(const RotaryScaling& scaling);

void put_rotation(GgufMetadata& metadata, const std::string& prefix, const ModelSpec& spec);
std::vector<NamedTensor> rotary_tensors(const ModelSpec& spec);

/// The reverse of both. Needs the spec's sizes and windows, and leaves behind what it cannot use.
void take_rotation(GgufMetadata& metadata, const std::string& prefix, std::vector<NamedTensor>& tensors,
                   ModelSpec& spec);

}  // namespace slipway

#pragma once

#include <span>

#include "formats/gguf/header.h"
#include "model/spec.h"

namespace slipway {

/// Sets `general.architecture` and the keys under that name.
void put_spec(GgufMetadata& metadata, const ModelSpec& spec);

/// The reverse. The tensors tell which biases there are and whether the head is tied. Throws bad_input for a missing
/// key, and for one under the architecture's name that could change the computation.
ModelSpec take_spec(GgufMetadata& metadata, std::span<const GgufTensor> tensors);

}  // namespace slipway

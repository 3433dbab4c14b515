#pragma once

#include <vector>

#include "formats/gguf/metadata.h"
#include "model/architecture.h"

namespace slipway {

/// Sets `general.architecture` and the keys under that name, to what spec_in_gguf gives. Throws as that does.
/// A window that it leaves out goes in `slipway.*` keys, with the whole context.
void put_spec(GgufMetadata& metadata, const ModelSpec& spec);

/// Throws bad_input if it is not supported.
const Architecture& take_architecture(GgufMetadata& metadata);

/// The reverse of put_spec. The tensors tell which biases there are and whether the head is tied, and those that hold
/// settings are taken too. Throws bad_input for a missing key, and for one under the architecture's name that could
/// change the computation.
ModelSpec take_spec(const Architecture& architecture, GgufMetadata& metadata, std::vector<NamedTensor>& tensors);

}  // namespace slipway

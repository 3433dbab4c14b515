#pragma once

#include "formats/peft/adapter.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// The model that the adapter makes of `base`, still lazy. Each changed tensor is computed in f32 and rounded once to
/// the base's dtype, or left in f32 if that is quantized. Throws bad_input, listing all that does not fit.
Checkpoint merge_lora(Checkpoint base, const Adapter& adapter);

}  // namespace slipway

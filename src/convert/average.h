#pragma once

#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// The mean of one or more checkpoints, still lazy: summed in f32 in the order given, and rounded once. The config and
/// side files are the first's. Throws bad_input, listing all differences in names, shapes and architecture; reading
/// throws where integers or booleans differ.
Checkpoint average(std::vector<Checkpoint> sources);

}  // namespace slipway

#pragma once

#include "formats/zero/rank_states.h"

namespace slipway {

/// The model's state dict in the module's order, with `parameters` in place of the module's own copies, and with ties
/// restored. `placeholders` says that the module holds only buffers, as in stage 3.
std::vector<NamedTensor> assemble_state_dict(const ModelStates& model, const std::vector<NamedTensor>& parameters,
                                             bool placeholders);

}  // namespace slipway

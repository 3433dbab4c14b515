#pragma once

#include "tensor/checkpoint.h"

namespace slipway {

/// The weights in a file that torch.save wrote, in the order of its state dict, which may be nested under keys such as
/// "state_dict". Nothing is executed, and no tensor is read. Identical views are marked `same_as`, and tensors outside
/// the state dict are `consumed`. The config, the side files and `inputs` are left to the caller.
Checkpoint read_torch(const SharedBytes& file);

}  // namespace slipway

#pragma once

#include <filesystem>

#include "tensor/checkpoint.h"

namespace slipway {

/// The weights in a file that torch.save wrote, in the order of its state dict, which may be nested under keys such as
/// "state_dict". Nothing is executed, and no tensor is read. Identical views are marked `same_as`, and tensors outside
/// the state dict are `consumed`. The config, the side files and `inputs` are left to the caller.
Checkpoint read_torch(const SharedBytes& file);

/// The same for the shards that an index such as pytorch_model.bin.index.json names, which must lie in its folder.
/// `inputs` lists the index and the shards.
Checkpoint read_torch_index(const std::filesystem::path& index);

}  // namespace slipway

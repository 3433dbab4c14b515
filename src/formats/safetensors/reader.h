#pragma once

#include <filesystem>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// The tensors of one file, in file order. Reads and checks only the header.
std::vector<NamedTensor> read_safetensors(const SharedBytes& file);

/// The tensors of the shards that an index names, which must lie in its folder. Where two shards hold a name, the index
/// decides. A name that no shard holds is passed over, since converters leave dropped aliases in the index.
std::vector<NamedTensor> read_safetensors_index(const std::filesystem::path& index);

}  // namespace slipway

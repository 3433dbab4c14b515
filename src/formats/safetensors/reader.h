#pragma once

#include <string>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// The tensors of one file, in file order. Reads and checks only the header.
std::vector<NamedTensor> read_safetensors(const SharedBytes& file);

/// Whether the file's `__metadata__` has this key.
bool has_safetensors_metadata(const ByteSource& file, const std::string& key);

}  // namespace slipway

#pragma once

#include "formats/torch/archive.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// An archive's weights, as read_torch describes them. They are looked for unless `weights` says where they are. Errors
/// name the tensor but not the file.
Checkpoint read_state_dict(const TorchArchive& archive, const PickleValue* weights = nullptr);

/// "prefix.key", or the key alone. Throws bad_input unless that is text of a sane length.
std::string tensor_name(const std::string& prefix, const std::string& key);

}  // namespace slipway

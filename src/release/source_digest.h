#pragma once

#include <string>

#include "tensor/checkpoint.h"

namespace slipway {

/// A SHA-256 of all that a conversion reads: tensors, config and side files. Neither the checkpoint's place nor its
/// files' times count. Reads every tensor once.
std::string checkpoint_digest(const Checkpoint& checkpoint, std::size_t threads);

}  // namespace slipway

#pragma once

#include <optional>
#include <string>

#include "tensor/checkpoint.h"

namespace slipway::tokenizer {

/// A sentence for the user, if the checkpoint is a GGUF file's and its side files would give another pipeline from a
/// folder, where the model type can choose the class.
std::optional<std::string> class_override_note(const Checkpoint& checkpoint);

}  // namespace slipway::tokenizer

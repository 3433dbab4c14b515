#pragma once

#include "model/architecture.h"

/// llama.cpp's names and layouts for a model's tensors.
namespace slipway {

Naming gguf_naming(const Architecture& architecture);

/// Reorder the rows of every query and key head between the model's order and the file's, where the two differ.
Model with_gguf_rotation(Model model);
Model without_gguf_rotation(Model model);

}  // namespace slipway

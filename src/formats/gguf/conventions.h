#pragma once

#include "model/architecture.h"

/// llama.cpp's names and layouts for a model's tensors.
namespace slipway {

Naming gguf_naming(const Architecture& architecture);

/// A tensor as llama.cpp wants it, still in the type that the model has it in.
struct GgufModelTensor {
  std::string name;
  Tensor tensor;
  std::vector<Slot> slots;  ///< Only the model's own. A vector that is made up from the spec has none.
};

/// All that a file holds for the model, in order.
std::vector<GgufModelTensor> gguf_tensors(const Model& model);

/// Reorders the rows of every query and key head from the file's order to the model's, where the two differ.
Model without_gguf_rotation(Model model);

}  // namespace slipway

#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/architecture.h"

/// llama.cpp's names and layouts for a model's tensors.
namespace slipway {

/// A tensor as llama.cpp wants it, still in the type that the model has it in.
struct GgufModelTensor {
  std::string name;
  Tensor tensor;
  std::vector<Slot> slots;  ///< Only the model's own. A vector that is made up from the spec has none.
};

/// All that a file holds for the model, in order. Throws as spec_in_gguf does.
std::vector<GgufModelTensor> gguf_tensors(const Model& model);

/// The reverse, for the tensors that take_spec has left. Throws as bind_model does.
Model bind_gguf_tensors(const ModelSpec& spec, std::vector<NamedTensor> tensors);

}  // namespace slipway

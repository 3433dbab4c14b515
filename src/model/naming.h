#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/conventions.h"
#include "model/model.h"

namespace slipway {

enum class Layout {
  linear,  ///< [outputs, inputs]
  conv1d,  ///< [inputs, outputs], unless it is quantized: blocks always run along the inputs.
};

/// Says that MODULE.weight and MODULE.bias play a role. "{}" in the module's name stands for the layer.
struct TensorRule {
  std::string_view module;
  Role role;
  Layout layout = Layout::linear;
  std::size_t fused_roles = 1;  ///< It holds this many roles, from `role` on, joined along the outputs.
};

/// A tensor that old checkpoints hold and the model does not need.
struct BufferRule {
  std::string_view name;
  std::string_view reason;
};

/// How a kind of file names and lays out a model's tensors. Rules for roles that a spec lacks do not apply.
struct Naming {
  std::string_view prefix;  ///< Comes before every name but the head's. Optional when reading.
  std::span<const TensorRule> rules;
  std::span<const BufferRule> buffers;
  Conventions conventions;
};

/// Gives each tensor its role, and throws as bind_model does.
Model bind_tensors(ModelSpec spec, const Naming& naming, std::span<const NamedTensor> tensors);

/// A tensor that a file holds for a model.
struct ExpectedTensor {
  std::string name;
  Layout layout;
  std::vector<Slot> slots;
  Conventions conventions;
};

/// Every tensor that the spec calls for: those of the model, then layer by layer.
std::vector<ExpectedTensor> expected_tensors(const ModelSpec& spec, const Naming& naming);

/// The reverse of binding, for one tensor.
Tensor assemble(const Model& model, const ExpectedTensor& expected);

/// In the model's own layout.
Shape slot_shape(const ModelSpec& spec, const Slot& slot);

}  // namespace slipway

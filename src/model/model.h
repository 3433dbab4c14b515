#pragma once

#include <map>
#include <optional>
#include <utility>

#include "model/spec.h"
#include "tensor/checkpoint.h"

namespace slipway {

enum class Role {
  // Once per model.
  token_embedding,
  position_embedding,
  output_norm,
  output_head,  ///< Absent if the spec says that the head is tied.
  // Once per layer.
  attention_norm,
  query,
  key,
  value,
  attention_output,
  mlp_norm,
  mlp_gate,
  mlp_up,
  mlp_down,
};

/// A matrix is [outputs, inputs] whatever the checkpoint's layout was.
struct Parameters {
  Tensor weight;
  std::optional<Tensor> bias;
};

/// A checkpoint's tensors, still lazy, by what they do. Every role that the spec calls for is there in the right shape.
struct Model {
  ModelSpec spec;
  std::map<std::pair<Role, std::size_t>, Parameters> parameters;  ///< By role and layer; 0 for a role of the model.

  const Parameters& at(Role role, std::size_t layer = 0) const { return parameters.at({role, layer}); }
};

/// Throws bad_input for an unknown architecture or an unsupported option, and lists all tensors that are missing,
/// have the wrong shape, or have no role.
Model bind_model(const Checkpoint& checkpoint);

}  // namespace slipway

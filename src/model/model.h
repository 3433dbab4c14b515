#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/spec.h"
#include "tensor/checkpoint.h"

namespace slipway {

enum class Role {
  // Once per model.
  token_embedding,
  position_embedding,
  segment_embedding,
  output_norm,
  output_head,  ///< Absent if the spec says that the head is tied.
  // Once per layer.
  attention_norm,
  query,
  key,
  value,
  query_norm,  ///< [head_size], as is the next.
  key_norm,
  attention_output,
  post_attention_norm,
  mlp_norm,  ///< Before the MLP.
  mlp_gate,
  mlp_up,
  mlp_down,
  post_mlp_norm,
};

/// Whatever the checkpoint's conventions were, a matrix is [outputs, inputs], a norm's weight is its whole gain, and
/// the rows of a query or key head are in the order that Positions::rotary describes.
struct Parameters {
  Tensor weight;
  std::optional<Tensor> bias;
};

/// One weight or bias of a model.
struct Slot {
  Role role;
  std::size_t layer = 0;
  bool bias = false;

  auto operator<=>(const Slot&) const = default;
};

/// What one of the checkpoint's tensors is to the model.
struct TensorUse {
  std::string name;
  std::optional<Slot> slot;  ///< The first that it fills, if it is fused. Nothing if the model does not need it.
  std::string why_unused;
};

/// A checkpoint's tensors, still lazy, by what they do. Every role that the spec calls for is there in the right shape.
struct Model {
  ModelSpec spec;
  std::map<std::pair<Role, std::size_t>, Parameters> parameters;  ///< By role and layer; 0 for a role of the model.
  std::vector<TensorUse> uses;                                    ///< In the checkpoint's order.

  const Parameters& at(Role role, std::size_t layer = 0) const { return parameters.at({role, layer}); }
};

/// Throws bad_input for an unknown architecture or an unsupported option, and lists all tensors that are missing,
/// have the wrong shape, or have no role. Reads no values, except to compare a stored copy of a tied head with the
/// embedding: as in transformers, one that differs is not tied after all.
Model bind_model(const Checkpoint& checkpoint);

}  // namespace slipway

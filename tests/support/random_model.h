#pragma once

#include "model/model.h"
#include "support/random_values.h"
#include "tensor/transforms.h"

namespace slipway {

inline ModelSpec rotary_spec() {
  ModelSpec spec;
  spec.vocabulary_size = 150;
  spec.context_length = 2048;
  spec.layers = 2;
  spec.width = 96;
  spec.heads = 4;
  spec.kv_heads = 2;
  spec.head_size = spec.rotary_size = 16;
  spec.mlp_width = 160;
  spec.norm_epsilon = 1e-5F;
  spec.rotary_base = 10000;
  spec.gated_mlp = spec.tied_head = true;
  return spec;
}

/// Takes the other choice wherever rotary_spec() makes one.
inline ModelSpec learned_spec() {
  ModelSpec spec = rotary_spec();
  spec.vocabulary_size = 4200;
  spec.kv_heads = spec.heads;
  spec.norm = Norm::layer;
  spec.positions = Positions::learned;
  spec.rotary_size = 0;
  spec.activation = Activation::gelu_tanh;
  spec.gated_mlp = spec.tied_head = false;
  return spec;
}

/// Random weights with matrices of `dtype`, and with biases if the spec has layer norms.
inline Model random_model(const ModelSpec& spec, DType dtype = DType::f32) {
  Model model;
  model.spec = spec;
  unsigned seed = 0;
  const auto add = [&](Role role, std::size_t layer, std::size_t outputs, std::size_t inputs = 0) {
    Parameters parameters{
        inputs == 0
            ? tensor_from_values(random_values(outputs, ++seed, 0.1F, 1), {outputs})
            : cast(tensor_from_values(random_values(outputs * inputs, ++seed, 0.15F), {outputs, inputs}), dtype)};
    if (spec.norm == Norm::layer && role != Role::token_embedding && role != Role::position_embedding) {
      parameters.bias = tensor_from_values(random_values(outputs, ++seed, 0.1F), {outputs});
    }
    model.parameters.emplace(std::pair{role, layer}, std::move(parameters));
  };
  add(Role::token_embedding, 0, spec.vocabulary_size, spec.width);
  if (spec.positions == Positions::learned) add(Role::position_embedding, 0, spec.context_length, spec.width);
  if (!spec.tied_head) add(Role::output_head, 0, spec.vocabulary_size, spec.width);
  add(Role::output_norm, 0, spec.width);
  for (std::size_t layer = 0; layer < spec.layers; ++layer) {
    for (const Role role : {Role::attention_norm, Role::mlp_norm}) add(role, layer, spec.width);
    for (const Role role : {Role::key, Role::value}) add(role, layer, spec.kv_heads * spec.head_size, spec.width);
    add(Role::query, layer, spec.heads * spec.head_size, spec.width);
    add(Role::attention_output, layer, spec.width, spec.heads * spec.head_size);
    if (spec.gated_mlp) add(Role::mlp_gate, layer, spec.mlp_width, spec.width);
    add(Role::mlp_up, layer, spec.mlp_width, spec.width);
    add(Role::mlp_down, layer, spec.width, spec.mlp_width);
  }
  return model;
}

inline std::vector<std::int32_t> random_tokens(std::size_t count, unsigned seed) {
  std::mt19937 engine{seed};
  std::vector<std::int32_t> tokens(count);
  for (std::int32_t& token : tokens) token = static_cast<std::int32_t>(engine() % 150);
  return tokens;
}

}  // namespace slipway

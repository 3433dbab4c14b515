#include "model/naming.h"

#include <utility>

#include "base/format.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

struct RoleFacts {
  Shape shape;
  bool bias = false;
  bool present = true;
};

RoleFacts facts(const ModelSpec& spec, Role role) {
  switch (role) {
    case Role::token_embedding:
      return {{spec.vocabulary_size, spec.width}};
    case Role::position_embedding:
      return {{spec.context_length, spec.width}, false, spec.positions == Positions::learned};
    case Role::segment_embedding:
      return {{spec.segment_types, spec.width}, false, spec.segment_types > 0};
    case Role::output_head:
      return {{spec.vocabulary_size, spec.width}, spec.head_bias, !spec.tied_head};
    case Role::output_norm:
    case Role::attention_norm:
      return {{spec.width}, spec.norm == Norm::layer};
    case Role::mlp_norm:
      return {{spec.width}, spec.norm == Norm::layer, !spec.parallel_mlp};
    case Role::post_attention_norm:
    case Role::post_mlp_norm:
      return {{spec.width}, spec.norm == Norm::layer, spec.post_norms};
    case Role::query_norm:
    case Role::key_norm:
      return {{spec.head_size}, spec.norm == Norm::layer, spec.query_key_norm};
    case Role::query:
      return {{spec.heads * spec.head_size, spec.width}, spec.qkv_bias};
    case Role::key:
    case Role::value:
      return {{spec.kv_heads * spec.head_size, spec.width}, spec.qkv_bias};
    case Role::attention_output:
      return {{spec.width, spec.heads * spec.head_size}, spec.attention_output_bias};
    case Role::mlp_gate:
      return {{spec.mlp_width, spec.width}, spec.mlp_bias, spec.gated_mlp};
    case Role::mlp_up:
      return {{spec.mlp_width, spec.width}, spec.mlp_bias};
    case Role::mlp_down:
      return {{spec.width, spec.mlp_width}, spec.mlp_bias};
  }
  std::unreachable();
}

ExpectedTensor expected_tensor(const Naming& naming, const TensorRule& rule, std::size_t layer, bool bias) {
  ExpectedTensor expected{fmt::format("{}{}.{}", rule.role == Role::output_head ? "" : naming.prefix,
                                      fmt::format(fmt::runtime(rule.module), layer), bias ? "bias" : "weight"),
                          bias ? Layout::linear : rule.layout,
                          {},
                          naming.conventions};
  for (std::size_t i = 0; i < rule.fused_roles; ++i) {
    expected.slots.push_back({static_cast<Role>(std::to_underlying(rule.role) + i), layer, bias});
  }
  return expected;
}

}  // namespace

std::vector<ExpectedTensor> expected_tensors(const ModelSpec& spec, const Naming& naming) {
  std::vector<ExpectedTensor> all;
  const auto add = [&](bool per_layer, std::size_t layer) {
    for (const TensorRule& rule : naming.rules) {
      const RoleFacts role = facts(spec, rule.role);
      if (!role.present || rule.module.contains("{}") != per_layer) continue;
      all.push_back(expected_tensor(naming, rule, layer, false));
      if (role.bias) all.push_back(expected_tensor(naming, rule, layer, true));
    }
  };
  add(false, 0);
  for (std::size_t layer = 0; layer < spec.layers; ++layer) add(true, layer);
  return all;
}

Tensor assemble(const Model& model, const ExpectedTensor& expected) {
  std::vector<Tensor> parts;
  for (const Slot& slot : expected.slots) {
    const Parameters& parameters = model.at(slot.role, slot.layer);
    const Tensor& part = slot.bias ? parameters.bias.value() : parameters.weight;
    parts.push_back(to_conventions(expected.conventions, model.spec, slot, part));
  }
  const Tensor joined = parts.size() == 1 ? parts.front() : concatenate(parts);
  return expected.layout == Layout::conv1d && info(joined.dtype()).block_values == 1 ? transpose(joined) : joined;
}

Shape slot_shape(const ModelSpec& spec, const Slot& slot) {
  Shape shape = facts(spec, slot.role).shape;
  if (slot.bias) shape.resize(1);
  return shape;
}

}  // namespace slipway

#include "formats/gguf/conventions.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/gguf/graph_limits.h"
#include "formats/gguf/rotary_keys.h"

namespace slipway {
namespace {

std::vector<TensorRule> gguf_rules(bool fused_qkv, bool fused_gate_up) {
  std::vector<TensorRule> rules{
      {"token_embd", Role::token_embedding},
      {"position_embd", Role::position_embedding},
      {"output_norm", Role::output_norm},
      {"output", Role::output_head},
      {"blk.{}.attn_norm", Role::attention_norm},
      {"blk.{}.attn_q", Role::query},
      {"blk.{}.attn_k", Role::key},
      {"blk.{}.attn_v", Role::value},
      {"blk.{}.attn_q_norm", Role::query_norm},
      {"blk.{}.attn_k_norm", Role::key_norm},
      {"blk.{}.attn_output", Role::attention_output},
      {"blk.{}.post_attention_norm", Role::post_attention_norm},
      {"blk.{}.ffn_norm", Role::mlp_norm},
      {"blk.{}.ffn_gate", Role::mlp_gate},
      {"blk.{}.ffn_up", Role::mlp_up},
      {"blk.{}.ffn_down", Role::mlp_down},
      {"blk.{}.post_ffw_norm", Role::post_mlp_norm},
  };
  const auto fuse = [&](std::string_view module, Role role, std::size_t roles) {
    const auto first = std::ranges::find(rules, role, &TensorRule::role);
    *first = {module, role, Layout::linear, roles};
    rules.erase(first + 1, first + static_cast<std::ptrdiff_t>(roles));
  };
  if (fused_qkv) fuse("blk.{}.attn_qkv", Role::query, 3);
  if (fused_gate_up) fuse("blk.{}.ffn_up", Role::mlp_gate, 2);
  return rules;
}

/// The biases that llama.cpp insists on and the model lacks.
std::vector<std::string> zero_bias_names(const ModelSpec& spec, const GgufConventions& gguf) {
  std::vector<std::string> names;
  if (gguf.attention_output_bias != GgufConventions::Presence::always || spec.attention_output_bias) return names;
  for (std::size_t layer = 0; layer < spec.layers; ++layer)
    names.push_back(fmt::format("blk.{}.attn_output.bias", layer));
  return names;
}

/// Makes up for the scale that llama.cpp will apply, in the last thing that multiplies a query.
Model with_queries_scaled_for(const ModelSpec& stored, Model model) {
  const auto scale_of = [](const ModelSpec& spec) {
    return spec.attention_scale != 0 ? spec.attention_scale : static_cast<float>(1 / std::sqrt(spec.head_size));
  };
  const float ratio = scale_of(model.spec) / scale_of(stored);
  if (ratio == 1) return model;
  for (auto& [place, parameters] : model.parameters) {
    if (place.first != (stored.query_key_norm ? Role::query_norm : Role::query)) continue;
    parameters.weight = scaled_and_shifted(parameters.weight, ratio, 0);
    if (parameters.bias) parameters.bias = scaled_and_shifted(*parameters.bias, ratio, 0);
  }
  return model;
}

}  // namespace

std::vector<GgufModelTensor> gguf_tensors(const Model& model) {
  const GgufConventions& gguf = architecture_named(model.spec.architecture).gguf;
  const ModelSpec spec = spec_in_gguf(model.spec);
  const Model scaled = with_queries_scaled_for(spec, model);
  const std::vector<TensorRule> rules = gguf_rules(gguf.fused_qkv, gguf.fused_gate_up);
  const Naming naming{.rules = rules, .conventions = {.rotates_pairs = gguf.rotates_pairs}};

  std::vector<GgufModelTensor> tensors;
  for (const NamedTensor& divisors : rotary_tensors(spec)) tensors.push_back({divisors.name, divisors.tensor});
  for (const ExpectedTensor& expected : expected_tensors(spec, naming)) {
    tensors.push_back({expected.name, assemble(scaled, expected), expected.slots});
  }
  for (const std::string& name : zero_bias_names(spec, gguf)) {
    tensors.push_back({name, tensor_from_values(std::vector<float>(spec.width), {spec.width})});
  }
  return tensors;
}

Model bind_gguf_tensors(const ModelSpec& spec, std::vector<NamedTensor> tensors) {
  const GgufConventions& gguf = architecture_named(spec.architecture).gguf;
  for (const std::string& name : zero_bias_names(spec, gguf)) {
    // One that is not zero stays, and is reported as having no role.
    std::erase_if(tensors, [&](const NamedTensor& named) {
      return named.name == name && named.tensor.shape() == Shape{spec.width} &&
             named.tensor.to_f32() == std::vector<float>(spec.width);
    });
  }
  const bool fused_qkv = std::ranges::contains(tensors, "blk.0.attn_qkv.weight", &NamedTensor::name);
  const std::vector<TensorRule> rules = gguf_rules(fused_qkv, gguf.fused_gate_up);
  return bind_tensors(spec, {.rules = rules, .conventions = {.rotates_pairs = gguf.rotates_pairs}}, tensors);
}

}  // namespace slipway

#include "formats/gguf/conventions.h"

#include <array>
#include <utility>

#include "tensor/transforms.h"

namespace slipway {
namespace {

constexpr auto rules_with(auto... attention_inputs) {
  return std::to_array<TensorRule>({
      {"token_embd", Role::token_embedding},
      {"position_embd", Role::position_embedding},
      {"output_norm", Role::output_norm},
      {"output", Role::output_head},
      {"blk.{}.attn_norm", Role::attention_norm},
      attention_inputs...,
      {"blk.{}.attn_output", Role::attention_output},
      {"blk.{}.ffn_norm", Role::mlp_norm},
      {"blk.{}.ffn_gate", Role::mlp_gate},
      {"blk.{}.ffn_up", Role::mlp_up},
      {"blk.{}.ffn_down", Role::mlp_down},
  });
}

constexpr auto fused_rules = rules_with(TensorRule{"blk.{}.attn_qkv", Role::query, Layout::linear, 3});
constexpr auto separate_rules =
    rules_with(TensorRule{"blk.{}.attn_q", Role::query}, TensorRule{"blk.{}.attn_k", Role::key},
               TensorRule{"blk.{}.attn_v", Role::value});

/// Deals out each head's rotated rows, read as `runs` equal runs, by taking one from each run in turn.
Model interleave_heads(Model model, std::size_t runs) {
  if (!architecture_named(model.spec.architecture).gguf.rotates_pairs) return model;
  const auto source_row = [head = model.spec.head_size, rotated = model.spec.rotary_size, runs](std::size_t row) {
    const std::size_t i = row % head;
    return i < rotated ? row - i + i % runs * (rotated / runs) + i / runs : row;
  };
  for (auto& [place, parameters] : model.parameters) {
    if (place.first != Role::query && place.first != Role::key) continue;
    parameters.weight = permute(parameters.weight, source_row);
    if (parameters.bias) parameters.bias = permute(*parameters.bias, source_row);
  }
  return model;
}

}  // namespace

Naming gguf_naming(const Architecture& architecture) {
  if (architecture.gguf.fused_qkv) return {.rules = fused_rules};
  return {.rules = separate_rules};
}

std::vector<GgufModelTensor> gguf_tensors(const Model& model) {
  const Model rotated = interleave_heads(model, 2);
  const Naming naming = gguf_naming(architecture_named(model.spec.architecture));
  std::vector<GgufModelTensor> tensors;
  for (const ExpectedTensor& expected : expected_tensors(model.spec, naming)) {
    tensors.push_back({expected.name, assemble(rotated, expected), expected.slots});
  }
  return tensors;
}

Model without_gguf_rotation(Model model) {
  const std::size_t pairs = model.spec.rotary_size / 2;
  return interleave_heads(std::move(model), pairs);
}

}  // namespace slipway

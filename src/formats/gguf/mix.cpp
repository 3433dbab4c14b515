#include "formats/gguf/mix.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "kernels/codecs.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

/// Whether the final norm amplifies a few channels far beyond the rest. They set the scale of their blocks, in the
/// head and in its quantized input, and swamp the channels beside them. docs/quantization.md has the measurements.
bool head_input_has_outliers(const Model& model) {
  constexpr float outlier_ratio = 8;
  std::vector<float> gains = model.at(Role::output_norm).weight.to_f32();
  const float largest = kernels::max_magnitude(gains);
  if (!std::isfinite(largest)) return false;
  const auto median = gains.begin() + std::ssize(gains) / 2;
  std::ranges::nth_element(gains, median, {}, [](float gain) { return std::abs(gain); });
  return largest > outlier_ratio * std::abs(*median);
}

/// Whether the cast loses precision that f16 would keep.
bool is_coarser_than_f16(DType from, DType to) {
  if (to == DType::bf16) return from != to && (holds_weights(from) || info(from).block_values > 1);
  return info(to).block_values > 1 && from != to;
}

/// The first and last eighth of the layers, and every third between them.
bool is_favoured_layer(std::size_t layer, std::size_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

std::pair<DType, std::string> intended_type(const Model& model, const GgufModelTensor& tensor, DType main) {
  const auto holds = [&](Role role) { return std::ranges::contains(tensor.slots, role, &Slot::role); };
  const ModelSpec& spec = model.spec;
  if (tensor.tensor.shape().size() == 1 || holds(Role::position_embedding)) {
    return {DType::f32, "norms, biases and position tables are kept in f32"};
  }
  const bool is_medium = main == DType::q4_k || main == DType::q5_k;
  if (holds(spec.tied_head ? Role::token_embedding : Role::output_head)) {
    if (is_medium || main == DType::q4_0) return {DType::q6_k, "the output head gets more bits"};
    if (main != DType::q6_k && is_coarser_than_f16(tensor.tensor.dtype(), main) && head_input_has_outliers(model)) {
      return {DType::f16, fmt::format("the final norm has outliers, which a head in {} would turn into noise", main)};
    }
  }
  if (is_medium && (holds(Role::value) || holds(Role::mlp_down)) &&
      is_favoured_layer(tensor.slots.front().layer, spec.layers)) {
    return {DType::q6_k, "value and down projections get more bits in half of the layers"};
  }
  // llama.cpp knows its 70B models by their depth.
  if (main == DType::q4_k && holds(Role::value) && spec.layers == 80 && spec.kv_heads < spec.heads) {
    return {DType::q5_k, "in a model this large, a value projection that heads share gets more bits at little cost"};
  }
  return {main, "matrices get the target's type"};
}

/// A type with shorter blocks that is no less exact.
DType fallback_of(DType dtype) {
  if (dtype == DType::q4_k) return DType::q5_0;
  if (dtype == DType::q5_k) return DType::q5_1;
  return dtype == DType::q6_k ? DType::q8_0 : DType::f16;
}

}  // namespace

std::int64_t gguf_file_type(DType main) {
  static const std::map<DType, std::int64_t> numbers{{DType::f32, 0},   {DType::f16, 1},   {DType::q4_0, 2},
                                                     {DType::q8_0, 7},  {DType::q4_k, 15}, {DType::q5_k, 17},
                                                     {DType::q6_k, 18}, {DType::bf16, 32}};
  return numbers.at(main);
}

TypeChoice choose_gguf_type(const Model& model, const GgufModelTensor& tensor, DType main) {
  auto [intended, reason] = intended_type(model, tensor, main);
  const std::size_t columns = tensor.tensor.columns();
  DType dtype = intended;
  while (columns % info(dtype).block_values != 0) dtype = fallback_of(dtype);
  if (dtype != intended) reason = fmt::format("rows of {} values are not whole {} blocks", columns, intended);
  return {dtype, intended, std::move(reason)};
}

}  // namespace slipway

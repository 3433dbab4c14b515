#include "engine/layer_weights.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/interrupt.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

using kernels::group_outputs;
using kernels::PackedMatrix;
using kernels::WeightFormat;

WeightFormat packed_format(const Tensor& weight, Precision precision) {
  static const std::map<DType, WeightFormat> kept{{DType::f16, WeightFormat::f16},   {DType::bf16, WeightFormat::bf16},
                                                  {DType::q8_0, WeightFormat::q8_0}, {DType::q4_0, WeightFormat::q4_0},
                                                  {DType::q4_1, WeightFormat::q4_1}, {DType::q5_0, WeightFormat::q5_0},
                                                  {DType::q5_1, WeightFormat::q5_1}, {DType::q4_k, WeightFormat::q4_k},
                                                  {DType::q5_k, WeightFormat::q5_k}, {DType::q6_k, WeightFormat::q6_k}};
  const auto found = kept.find(weight.dtype());
  return precision == Precision::stored && found != kept.end() ? found->second : WeightFormat::f32;
}

std::vector<float> load_bias(const Parameters& parameters) {
  return parameters.bias ? parameters.bias->to_f32() : std::vector<float>{};
}

}  // namespace

std::size_t WeightLoader::bytes_needed(const Parameters& parameters) const {
  const Tensor& weight = parameters.weight;
  return PackedMatrix::bytes_needed(packed_format(weight, precision_), weight.rows(), weight.columns());
}

std::size_t WeightLoader::bytes_needed(const Model& model, std::size_t layer) const {
  std::size_t bytes = model.spec.gated_mlp ? bytes_needed(model.at(Role::mlp_gate, layer)) : 0;
  for (const Role role : {Role::query, Role::key, Role::value, Role::attention_output, Role::mlp_up, Role::mlp_down}) {
    bytes += bytes_needed(model.at(role, layer));
  }
  return bytes;
}

void WeightLoader::restart(std::size_t bytes) {
  memory_.reserve(bytes);
  used_ = 0;
}

Linear WeightLoader::load(const Parameters& parameters) {
  const WeightFormat format = packed_format(parameters.weight, precision_);
  const Tensor weight = format == WeightFormat::f32 ? cast(parameters.weight, DType::f32) : parameters.weight;
  PackedMatrix matrix{format, weight.rows(), weight.columns(), memory_.data() + used_};
  used_ += bytes_needed(parameters);
  if (used_ > memory_.size()) throw std::logic_error{"weights were loaded without room for them"};
  pool_.for_each(matrix.groups(), [&](std::size_t group) {
    throw_if_interrupted();
    const std::size_t first = group * group_outputs;
    const Rect rows = weight.row_range(first, std::min(group_outputs, weight.rows() - first));
    const std::size_t size = stored_bytes(weight.dtype(), rows.values());
    const auto stored = std::make_unique_for_overwrite<std::byte[]>(size);
    weight.read(rows, {stored.get(), size});
    matrix.pack(group, {stored.get(), size});
  });
  return {matrix, load_bias(parameters)};
}

LayerWeights WeightLoader::load(const Model& model, std::size_t layer) {
  const auto linear = [&](Role role) { return load(model.at(role, layer)); };
  const auto norm = [&](Role role) {
    return model.parameters.contains({role, layer}) ? load_norm(model.at(role, layer)) : NormWeights{};
  };
  return {.attention_norm = norm(Role::attention_norm),
          .query = linear(Role::query),
          .key = linear(Role::key),
          .value = linear(Role::value),
          .query_norm = norm(Role::query_norm),
          .key_norm = norm(Role::key_norm),
          .attention_output = linear(Role::attention_output),
          .post_attention_norm = norm(Role::post_attention_norm),
          .mlp_norm = norm(Role::mlp_norm),
          .gate = model.spec.gated_mlp ? std::optional{linear(Role::mlp_gate)} : std::nullopt,
          .up = linear(Role::mlp_up),
          .down = linear(Role::mlp_down),
          .post_mlp_norm = norm(Role::post_mlp_norm)};
}

NormWeights load_norm(const Parameters& parameters) { return {parameters.weight.to_f32(), load_bias(parameters)}; }

}  // namespace slipway

#include "formats/onnx/modules.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "kernels/nbits.h"
#include "model/outliers.h"

namespace slipway {
namespace {

constexpr const char* unquantized_reason = "norms, biases and position tables get the type that they are used in";

std::string quantized_reason(std::size_t bits) {
  return fmt::format("matrices get {}-bit codes, with a scale for every {}", bits, kernels::nbits_block_values);
}

}  // namespace

OnnxScope OnnxScope::operator/(std::string_view part) const { return {fmt::format("{}/{}", path, part), layer}; }

OnnxWeights::Group OnnxScope::weight(std::string_view suffix, std::vector<Role> roles) const {
  std::string name = fmt::format("{}.{}", path.substr(1), suffix);
  std::ranges::replace(name, '/', '.');
  return {std::move(name), std::move(roles), layer};
}

OnnxWeights::Group OnnxScope::bias(std::string_view suffix, std::vector<Role> roles) const {
  OnnxWeights::Group group = weight(suffix, std::move(roles));
  group.bias = true;
  return group;
}

std::string OnnxModules::linear(const OnnxScope& scope, const std::vector<Role>& roles, const std::string& input) {
  const OnnxWeights::Group group = scope.weight("MatMul.weight", roles);
  const std::string product =
      options_.bits == 0
          ? graph_.add(scope.path, "MatMul", {input, weights_.transposed(group)})
          : multiply(scope, input, weights_.quantized(group, options_.bits, quantized_reason(options_.bits)));
  return add_bias(scope, roles, product);
}

std::string OnnxModules::norm(const OnnxScope& scope, Role role, DType dtype, const std::string& input,
                              const std::string& skip) {
  OnnxGraph::Names inputs{input};
  if (!skip.empty()) inputs.push_back(skip);
  inputs.push_back(weights_.plain(scope.weight("weight", {role}), dtype, unquantized_reason));
  if (model_.at(role, scope.layer).bias) {
    inputs.push_back(weights_.plain(scope.bias("bias", {role}), dtype, unquantized_reason));
  }
  const std::string operation = model_.spec.norm == Norm::rms ? "SimplifiedLayerNormalization" : "LayerNormalization";
  const float epsilon = model_.spec.norm_epsilon;
  if (!skip.empty()) return graph_.add(scope.path, "com.microsoft.Skip" + operation, inputs, {{"epsilon", epsilon}});
  return graph_.add(scope.path, operation, inputs,
                    {{"epsilon", epsilon}, {"axis", std::int64_t{-1}}, {"stash_type", DType::f32}});
}

std::string OnnxModules::token_embedding(const std::string& tokens) {
  const OnnxScope scope{"/model/embed_tokens"};
  const OnnxWeights::Group group = scope.weight("weight", {Role::token_embedding});
  if (weights_.shares_head()) {
    embedding_ = head_table(group);
  } else if (options_.bits == 0) {
    embedding_ = float_table(group);
  } else {
    embedding_.quantized = weights_.quantized(group, 8, "an embedding that is only looked up gets 8-bit codes");
  }
  if (embedding_.quantized) return look_up(scope, *embedding_.quantized, tokens);
  const std::string rows = graph_.add(scope.path, "Gather", {embedding_.floats, tokens});
  return converted(scope, rows, embedding_.dtype, options_.io_type);
}

std::string OnnxModules::position_embedding(const std::string& positions) {
  const OnnxScope scope{"/model/embed_positions"};
  const OnnxWeights::Group group = scope.weight("weight", {Role::position_embedding});
  return graph_.add(scope.path, "Gather", {weights_.plain(group, options_.io_type, unquantized_reason), positions});
}

std::string OnnxModules::head(const std::string& input) {
  const OnnxScope scope{"/lm_head"};
  const Table table = weights_.shares_head() ? embedding_ : head_table(scope.weight("weight", {Role::output_head}));
  std::string product;
  if (table.quantized) {
    product = multiply(scope, input, *table.quantized);
  } else {
    const std::string matrix = converted(scope, table.floats, table.dtype, options_.io_type);
    product = graph_.add(scope.path, "com.microsoft.FusedMatMul", {input, matrix}, {{"transB", std::int64_t{1}}});
  }
  return model_.spec.tied_head ? product : add_bias(scope, {Role::output_head}, product);
}

std::string OnnxModules::converted(const OnnxScope& scope, const std::string& input, DType from, DType to) {
  return from == to ? input : graph_.add(scope.path, "Cast", {input}, {{"to", to}});
}

OnnxModules::Table OnnxModules::head_table(const OnnxWeights::Group& group) {
  if (options_.bits == 0) return float_table(group);
  if (head_input_has_outliers(model_)) {
    const char* reason = "the final norm has outliers, which a quantized head would turn into noise";
    return {weights_.plain(group, DType::f16, reason), DType::f16};
  }
  return {.quantized = weights_.quantized(group, options_.bits, quantized_reason(options_.bits))};
}

OnnxModules::Table OnnxModules::float_table(const OnnxWeights::Group& group) {
  return {weights_.plain(group, options_.io_type, "matrices get the target's type"), options_.io_type};
}

std::string OnnxModules::look_up(const OnnxScope& scope, const OnnxWeights::Quantized& table,
                                 const std::string& tokens) {
  const std::string codes =
      graph_.add(scope.path, "Reshape", {table.codes, graph_.integers({static_cast<std::int64_t>(table.rows), -1})});
  std::string rows = graph_.add(scope.path, "com.microsoft.GatherBlockQuantized", {codes, tokens, table.scales},
                                {{"bits", table.bits},
                                 {"block_size", kernels::nbits_block_values},
                                 {"gather_axis", std::int64_t{0}},
                                 {"quantize_axis", std::int64_t{1}}});
  if (table.columns % kernels::nbits_block_values == 0) return rows;
  const std::string end = graph_.integers({static_cast<std::int64_t>(table.columns)});
  return graph_.add(scope.path, "Slice", {rows, graph_.integers({0}), end, graph_.integers({2})});
}

std::string OnnxModules::multiply(const OnnxScope& scope, const std::string& input,
                                  const OnnxWeights::Quantized& matrix) {
  return graph_.add(scope.path, "com.microsoft.MatMulNBits", {input, matrix.codes, matrix.scales},
                    {{"K", matrix.columns},
                     {"N", matrix.rows},
                     {"bits", matrix.bits},
                     {"block_size", kernels::nbits_block_values},
                     {"accuracy_level", std::int64_t{options_.int8_activations ? 4 : 0}}});
}

std::string OnnxModules::add_bias(const OnnxScope& scope, const std::vector<Role>& roles, const std::string& input) {
  if (!model_.at(roles.front(), scope.layer).bias) return input;
  const std::string bias = weights_.plain(scope.bias("Add.bias", roles), options_.io_type, unquantized_reason);
  return graph_.add(scope.path, "Add", {input, bias});
}

}  // namespace slipway

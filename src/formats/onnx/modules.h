#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/weights.h"

namespace slipway {

/// A place in the model, which names the nodes and weights there as onnxruntime-genai's builder does.
struct OnnxScope {
  std::string path;  ///< "/model/layers.0/attn"
  std::size_t layer = 0;

  OnnxScope operator/(std::string_view part) const;
  OnnxWeights::Group weight(std::string_view suffix, std::vector<Role> roles) const;
  OnnxWeights::Group bias(std::string_view suffix, std::vector<Role> roles) const;
};

/// Adds the parts of a model that have weights. Each call returns the name of its result.
class OnnxModules {
 public:
  OnnxModules(const Model& model, const OnnxOptions& options, OnnxWeights& weights, OnnxGraph& graph)
      : model_{model}, options_{options}, weights_{weights}, graph_{graph} {}

  /// The matrices of `roles` as one, with their biases.
  std::string linear(const OnnxScope& scope, const std::vector<Role>& roles, const std::string& input);

  /// Over the last dimension. With a `skip`, it normalizes the sum of the two, which is the node's output 3.
  std::string norm(const OnnxScope& scope, Role role, DType dtype, const std::string& input,
                   const std::string& skip = {});

  std::string token_embedding(const std::string& tokens);
  std::string position_embedding(const std::string& positions);
  /// After token_embedding, whose matrix a tied head shares.
  std::string head(const std::string& input);

  std::string converted(const OnnxScope& scope, const std::string& input, DType from, DType to);

 private:
  /// A matrix with a row for each token. It is never transposed, so that it can serve as both embedding and head.
  struct Table {
    std::string floats;
    DType dtype = DType::f32;
    std::optional<OnnxWeights::Quantized> quantized;
  };

  Table head_table(const OnnxWeights::Group& group);
  Table float_table(const OnnxWeights::Group& group);
  std::string look_up(const OnnxScope& scope, const OnnxWeights::Quantized& table, const std::string& tokens);
  std::string multiply(const OnnxScope& scope, const std::string& input, const OnnxWeights::Quantized& matrix);
  std::string add_bias(const OnnxScope& scope, const std::vector<Role>& roles, const std::string& input);

  const Model& model_;
  const OnnxOptions& options_;
  OnnxWeights& weights_;
  OnnxGraph& graph_;
  Table embedding_;
};

}  // namespace slipway

#pragma once

#include <string>
#include <vector>

#include "formats/onnx/graph.h"
#include "formats/onnx/writer.h"

namespace slipway {

/// Puts a model's tensors into the data file in the order of the calls, declares them in the graph, and notes in the
/// plan where each went. Every call returns the names that nodes refer to them by.
class OnnxWeights {
 public:
  /// Weights or biases that are joined along their first dimension.
  struct Group {
    std::string name;
    std::vector<Role> roles;
    std::size_t layer = 0;
    bool bias = false;
  };

  struct Quantized {
    std::string codes;   ///< [rows, blocks, bytes of a block]
    std::string scales;  ///< [rows, blocks]
    std::size_t bits = 0;
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  OnnxWeights(const Model& model, const OnnxOptions& options, OnnxGraph& graph, OnnxPlan& plan);

  std::string plain(const Group& group, DType dtype, std::string reason);
  /// [inputs, outputs] in the I/O type.
  std::string transposed(const Group& group);
  Quantized quantized(const Group& group, std::size_t bits, std::string reason);
  /// A tensor that is not among the model's, in the I/O type.
  std::string computed(const std::string& name, const Tensor& tensor);

  /// Whether the head's matrix is the token embedding. The spec does not call it tied if the head has a bias.
  bool shares_head() const { return !source_names_.contains({Role::output_head}); }

  double bits_per_weight() const;

 private:
  Tensor joined(const Group& group, const std::function<Tensor(const Tensor&)>& convert) const;
  Tensor floats(const Group& group, DType dtype) const;
  std::string_view source_name(Slot slot) const;
  void account_for(const Group& group, const OnnxPlacement& placement, std::size_t values, std::uint64_t bytes);
  std::string place(const std::string& name, const Tensor& tensor, Shape shape);

  const Model& model_;
  const OnnxOptions& options_;
  OnnxGraph& graph_;
  OnnxPlan& plan_;
  std::map<Slot, std::string_view> source_names_;
  std::uint64_t parameters_ = 0;
  std::uint64_t parameter_bytes_ = 0;
};

}  // namespace slipway

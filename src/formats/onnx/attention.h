#pragma once

#include <map>
#include <string>

#include "formats/onnx/modules.h"

namespace slipway {

/// Adds each layer's attention with its cache ports, and once what the layers share: lengths, positions and angles.
class OnnxAttention {
 public:
  /// Throws bad_input for heads that GroupQueryAttention does not take.
  OnnxAttention(const ModelSpec& spec, DType io_type, OnnxModules& modules, OnnxWeights& weights, OnnxGraph& graph);

  /// From the QKV projection to the output projection.
  std::string add(const OnnxScope& scope, const std::string& input);

  /// int64 [batch, new tokens]: where GroupQueryAttention takes each token to be.
  const std::string& positions();

 private:
  const OnnxGraph::Names& angles(std::size_t layer);
  OnnxGraph::Names separate(const OnnxScope& scope, const std::string& packed);
  std::string normalize_heads(const OnnxScope& scope, Role role, std::size_t heads, const std::string& input);
  std::string rotate(const OnnxScope& scope, std::size_t heads, const std::string& input);
  void add_cache_ports(std::size_t layer);

  const ModelSpec& spec_;
  DType io_type_;
  OnnxModules& modules_;
  OnnxWeights& weights_;
  OnnxGraph& graph_;

  std::string lengths_;              ///< int64 [batch]: the real tokens of each sequence, past and new.
  std::string mask_width_;           ///< int64 scalar
  OnnxGraph::Names last_and_total_;  ///< The same as GroupQueryAttention takes them.
  std::string positions_;
  std::map<bool, OnnxGraph::Names> angles_;  ///< Cosines and sines, by whether they are the sliding layers' own.
};

}  // namespace slipway

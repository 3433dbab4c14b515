#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "tensor/tensor.h"

namespace slipway {

/// A tensor that a graph stores, and where.
struct OnnxStoredTensor {
  std::string name;
  std::string type;  ///< As DType names it, if it is one.
  Shape shape;
  std::uint64_t bytes = 0;
  std::string file;                     ///< Relative to the graph's folder. Empty for the graph's own file.
  std::optional<std::uint64_t> offset;  ///< Nothing if the values are protobuf numbers and not raw bytes.
};

struct OnnxGraphSummary {
  std::vector<OnnxStoredTensor> tensors;  ///< The initializers of the main graph.
  std::set<std::string> data_files;       ///< All that it names, in nodes and subgraphs too. None leaves the folder.
  std::uint64_t parameters = 0;           ///< Packed weights count one by one. Scales and rotary tables do not count.
  std::size_t weight_bits = 32;           ///< Of the narrowest weights.
  /// The shapes of its inputs and outputs, with 0 for a size that is left open.
  std::map<std::string, std::vector<std::int64_t>> ports;
};

/// Reads a .onnx file, but for the bytes of its initializers. Throws bad_input if it is damaged or is something else.
OnnxGraphSummary summarize_onnx_graph(const ByteSource& file);

}  // namespace slipway

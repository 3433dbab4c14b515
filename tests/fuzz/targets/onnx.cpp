#include "formats/onnx/reader.h"
#include "formats/shard_index.h"
#include "fuzz/harness.h"

/// The input is a graph. It also stands for each data file that it names.
void slipway::fuzz::run(std::string_view input) {
  const SharedBytes file = strict_file(input);
  const OnnxGraphSummary graph = summarize_onnx_graph(*file);
  for (const std::string& name : graph.data_files) require(is_contained_path(name), "each file lies in the folder");
  read_corners(read_onnx(file, graph, [&](const std::string& /*name*/) { return strict_file(input); }).tensors);
}

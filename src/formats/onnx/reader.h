#pragma once

#include <functional>
#include <string>

#include "formats/onnx/graph_summary.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// An export's tensors, under the graph's names and in its layouts, from which no model can be bound. Those that have
/// no DType or are not raw bytes are left out. `open` gives a data file by its name. Throws bad_input if one is too
/// short.
Checkpoint read_onnx(const SharedBytes& graph_file, const OnnxGraphSummary& graph,
                     const std::function<SharedBytes(const std::string&)>& open);

}  // namespace slipway

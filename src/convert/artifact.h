#pragma once

#include <string>

#include "convert/source_side_files.h"
#include "convert/source_weights.h"
#include "formats/onnx/graph_summary.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// As open_checkpoint, but an ONNX export opens too. Its format is "onnx" and its origin is the graph's local path.
/// Throws bad_input for quantized weights that the config does not announce.
Checkpoint open_artifact(const std::string& artifact);

struct OnnxExport {
  OnnxGraphSummary graph;
  Checkpoint checkpoint;  ///< Its files include genai_config.json, if there is one.
};

/// Reads headers only, and fetches only side files.
OnnxExport open_onnx_export(const StoredWeights& weights, SideFileChoice choice);

}  // namespace slipway

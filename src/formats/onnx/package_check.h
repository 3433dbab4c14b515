#pragma once

#include <filesystem>
#include <string>

#include "base/field.h"
#include "formats/onnx/graph_summary.h"
#include "model/spec.h"

namespace slipway {

/// How `stated`, the `model` of a genai_config.json, misdescribes the graph at `path`, as a sentence. Empty if it does
/// not, or is absent. A size that the graph leaves open is taken to be that of `source`.
std::string genai_config_mismatch(const Field& stated, const std::filesystem::path& path, const OnnxGraphSummary& graph,
                                  const ModelSpec& source);

}  // namespace slipway

#pragma once

#include <string_view>

#include "model/spec.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// What onnxruntime-genai and onnx-genai read to learn how a graph is run.
inline constexpr std::string_view genai_config_name = "genai_config.json";
inline constexpr std::string_view inference_metadata_name = "inference_metadata.yaml";

struct OnnxPackageOptions {
  bool cuda = false;  ///< Or else the CPU provider.
};

/// All files of an ONNX folder but the graph and its data: the source's side files, with the tokenizer and the chat
/// template in the form that the runtimes read, and the two files above. Throws bad_input for a malformed setting.
SideFiles onnx_package_files(const Checkpoint& source, const ModelSpec& spec, const OnnxPackageOptions& options);

}  // namespace slipway

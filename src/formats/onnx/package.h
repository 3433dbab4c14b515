#pragma once

#include <string_view>

#include "model/spec.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// What onnxruntime-genai and onnx-genai read to learn how a graph is run.
inline constexpr std::string_view genai_config_name = "genai_config.json";
inline constexpr std::string_view inference_metadata_name = "inference_metadata.yaml";

/// What a runtime must know of model.onnx that the spec does not say.
struct OnnxPackageOptions {
  bool takes_positions = false;  ///< It has the input `position_ids`.
  bool shares_cache = true;      ///< `past_key_values.*` and `present.*` may be one buffer.
  bool cuda = false;
  std::size_t head_size = 0;  ///< In the cache, if that is not the spec's.
};

/// All files of an ONNX folder but the graph and its data: the source's side files, with the tokenizer and the chat
/// template in the form that the runtimes read, and the two files above. Throws bad_input for a malformed setting.
SideFiles onnx_package_files(const Checkpoint& source, const ModelSpec& spec, const OnnxPackageOptions& options);

}  // namespace slipway

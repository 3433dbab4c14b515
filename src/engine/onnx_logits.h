#pragma once

#include <filesystem>
#include <memory>

#include "engine/logits_model.h"
#include "engine/onnx_session.h"

namespace slipway {

/// How a passage's prefill is cut into runs. A graph gives logits for every token of a run, so this bounds memory.
struct PrefillRuns {
  std::size_t tokens = 0;
  std::size_t first_tokens = 0;  ///< The length of the first run, in a prefill that has at least this many tokens.
};

/// Runs an export in ONNX Runtime, a passage at a time as its logits are asked for.
std::unique_ptr<LogitsModel> onnx_logits(const std::filesystem::path& graph, const OnnxSessionOptions& options,
                                         PrefillRuns runs);

}  // namespace slipway

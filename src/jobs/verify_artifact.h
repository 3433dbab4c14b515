#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/logits_model.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// What verify needs of an artifact, whichever engine runs it.
struct RunnableArtifact {
  Checkpoint text_files;  ///< Gives the tokenizer, the end tokens and the chat template that its runtime would use.
  std::size_t vocabulary_size = 0;
  std::size_t context_length = 0;
  double weight_bits = 0;  ///< Of its narrowest weights. For a block type, this includes the scales.
  std::function<std::unique_ptr<LogitsModel>(ThreadPool&)> load;
  std::string failure;  ///< How its own files contradict each other, as a sentence, if they do.
};

/// `artifact` is what open_artifact gives. What an ONNX export does not say of itself is taken from `source`.
RunnableArtifact runnable_artifact(const Checkpoint& artifact, const ModelSpec& source);

/// The length from which a sequence's positions are all rotated differently, as under LongRoPE. 0 if there is none.
std::size_t rotation_switch_tokens(const ModelSpec& spec);

}  // namespace slipway

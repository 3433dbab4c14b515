#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

struct SourceOptions {
  /// Which checkpoint of a training run: a number or "latest". It applies to `lora` if the SOURCE is not a run.
  std::optional<std::string> step;
  bool master_weights = false;       ///< Read the ZeRO shards even where other weights stand beside them.
  std::optional<std::string> lora;   ///< The SOURCE of an adapter to merge in.
  std::vector<std::string> average;  ///< Further SOURCEs to take the mean with, before the adapter is merged.
};

/// Opens a SOURCE of any kind, downloading what it needs from the Hub. An adapter is merged into its base model.
/// Whatever the format, the result has transformers' tensor names, layouts, config and tokenizer files; those of a
/// GGUF file come from its own metadata alone. bitsandbytes and FP8 weights are decoded. An option that cannot apply is
/// an error.
Checkpoint open_source(const std::string& source, const SourceOptions& options);

enum class Fetch {
  side_files,  ///< Config, tokenizer, chat template, card, licence and custom code.
  model,       ///< Those and the weights.
};

/// As open_source with no options.
Checkpoint open_checkpoint(const std::string& source, Fetch what = Fetch::model);

}  // namespace slipway

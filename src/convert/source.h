#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/hub.h"
#include "tensor/checkpoint.h"

namespace slipway {

struct SourceOptions {
  std::optional<std::string> step;   ///< Which checkpoint of a training run: a number or "latest".
  bool master_weights = false;       ///< Read the ZeRO shards even where other weights stand beside them.
  std::optional<std::string> lora;   ///< The SOURCE of an adapter to merge in.
  std::vector<std::string> average;  ///< Further SOURCEs to take the mean with, before the adapter is merged.
};

/// As open_checkpoint, with the choices that a command's flags make. An option that cannot apply is an error.
Checkpoint open_source(const std::string& source, const SourceOptions& options);

/// Opens a SOURCE: a model folder, a weights file or index, or a Hub name, which is downloaded. A local path wins.
/// Whatever the format, the result has transformers' tensor names, layouts, config and tokenizer files; those of a
/// GGUF file come from its own metadata alone. With Fetch::side_files the tensors may be left out.
Checkpoint open_checkpoint(const std::string& source, Fetch what = Fetch::model);

/// The local file or folder that a SOURCE stands for, downloaded if need be.
std::filesystem::path locate_source(const std::string& source, Fetch what);

/// The weights file or index that a local file or folder is read through.
std::filesystem::path find_weights(const std::filesystem::path& path);

}  // namespace slipway

#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "base/json.h"
#include "tensor/tensor.h"

namespace slipway {

struct NamedTensor {
  std::string name;
  Tensor tensor;
  /// The name of an earlier tensor if the source says that the two are one, as a tied head is. Otherwise empty.
  std::string same_as;
};

/// An input tensor that is not among a checkpoint's own, and why.
struct ConsumedTensor {
  std::string name;
  std::string action;  ///< "merged" or "dropped", as the receipt says it.
  std::string reason;
};

/// A model's other files, by name: "config.json", "tokenizer.json", "README.md".
using SideFiles = std::map<std::string, SharedBytes, std::less<>>;

/// Named lazy tensors, a config and side files. Making one reads headers only.
struct Checkpoint {
  std::string origin;  ///< What error messages call it.
  std::string format;  ///< "safetensors", "gguf"
  std::vector<NamedTensor> tensors;
  std::shared_ptr<const Json> config;  ///< As in config.json, or null if there is none.
  SideFiles files;
  std::vector<ConsumedTensor> consumed;
  std::vector<std::string> inert_globals;     ///< What a pickle refers to that was not run, as "module.name".
  std::vector<std::filesystem::path> inputs;  ///< Every local file or folder that it was opened from.
  /// If the reader has decoded quantized weights into floats, the bits of each of their codes. Otherwise 0.
  std::size_t dequantized_bits = 0;
};

}  // namespace slipway

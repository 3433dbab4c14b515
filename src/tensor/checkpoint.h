#pragma once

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
};

}  // namespace slipway

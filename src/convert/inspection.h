#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "model/spec.h"
#include "tensor/tensor.h"

namespace slipway {

struct StoredTensor {
  std::string name;
  std::string dtype;
  Shape shape;
  std::uint64_t bytes = 0;
};

/// What a source holds, under the names and types that its files use.
struct Inspection {
  std::string format;
  std::optional<std::string> architecture;
  std::vector<StoredTensor> tensors;
  std::uint64_t parameters = 0;  ///< Without old buffers and copies of a tied head, where the architecture is known.
  std::uint64_t bytes = 0;
  std::optional<ModelSpec> spec;  ///< Nothing if Slipway cannot run the model,
  std::string why_unsupported;    ///< for this reason.
};

/// Works for any architecture. Throws only if the files are missing or damaged.
Inspection inspect(const std::string& source);

Json inspection_json(const Inspection& inspection);

}  // namespace slipway

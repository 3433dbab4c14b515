#pragma once

#include <string>
#include <vector>

#include "convert/receipt.h"
#include "convert/target.h"
#include "formats/file_plan.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// The part of a conversion that depends on the target's format.
struct WeightsPlan {
  std::vector<PlannedFile> files;     ///< A reader opens the last.
  std::vector<TensorRecord> tensors;  ///< One for each of the source's.
  SideFiles side_files;
  std::optional<double> bits_per_weight;  ///< This and `notes` go into the receipt.
  std::vector<std::string> notes;
};

WeightsPlan plan_as_safetensors(const Checkpoint& source, const Target& target);
WeightsPlan plan_as_gguf(const Checkpoint& source, const Target& target, const std::string& file_name);
/// For bnb-int8, bnb-nf4 and fp8.
WeightsPlan plan_as_quantized_safetensors(const Checkpoint& source, const Target& target);
WeightsPlan plan_as_onnx(const Checkpoint& source, const Target& target);

}  // namespace slipway

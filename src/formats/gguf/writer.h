#pragma once

#include <map>
#include <string>

#include "formats/file_plan.h"
#include "model/model.h"

namespace slipway {

/// Where a weight or bias goes in the file.
struct GgufPlacement {
  std::string name;
  DType dtype;
  std::string reason;  ///< Why it has that type.
};

struct GgufPlan {
  FilePlan file;
  std::map<Slot, GgufPlacement> placements;
};

struct GgufOptions {
  DType dtype;                   ///< Of the matrices: f32, f16, bf16 or q8_0.
  bool allow_nonfinite = false;  ///< Otherwise writing the plan throws bad_input at NaN and infinity.
};

/// Lays out `model` for llama.cpp, with the tokenizer and chat template of the checkpoint that it was bound from.
GgufPlan plan_gguf(const Checkpoint& checkpoint, const Model& model, const GgufOptions& options);

}  // namespace slipway

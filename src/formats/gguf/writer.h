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

/// Lays out `model` for llama.cpp, with the tokenizer and chat template of the checkpoint that it was bound from.
/// Matrices get `dtype`: f32, f16, bf16 or q8_0. Writing the plan throws bad_input at a value that is not finite.
GgufPlan plan_gguf(const Checkpoint& checkpoint, const Model& model, DType dtype);

}  // namespace slipway

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/file_plan.h"
#include "model/model.h"

namespace slipway {

class ErrorMeter;

/// How one of the file's tensors is stored.
struct GgufPlacement {
  std::string name;
  DType dtype;
  std::string reason;  ///< Why it has that type.
  DType intended;      ///< Differs if its rows are not whole blocks of that type.
  std::size_t values = 0;
  std::shared_ptr<ErrorMeter> error;  ///< Null unless writing it quantizes it.
  bool requantized = false;           ///< From blocks of another type.
};

struct GgufPlan {
  FilePlan file;
  std::vector<GgufPlacement> placements;  ///< In file order.
  std::map<Slot, std::size_t> placement_of;
};

struct GgufOptions {
  DType dtype;                   ///< The main type of a mix: f32, f16, bf16, q8_0, q6_k, q5_k, q4_k or q4_0.
  bool allow_nonfinite = false;  ///< Otherwise writing the plan throws bad_input at NaN and infinity.
};

/// Lays out `model` for llama.cpp, with the tokenizer and chat template of the checkpoint that it was bound from.
GgufPlan plan_gguf(const Checkpoint& checkpoint, const Model& model, const GgufOptions& options);

}  // namespace slipway

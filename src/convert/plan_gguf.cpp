#include <utility>

#include "convert/plan_weights.h"
#include "formats/gguf/writer.h"

namespace slipway {
namespace {

TensorRecord account_for(const TensorUse& use, const GgufPlan& gguf) {
  if (!use.slot) return {use.name, "dropped", use.why_unused};
  const GgufPlacement& placement = gguf.placements.at(*use.slot);
  return {use.name, "written", placement.reason, placement.name, placement.dtype};
}

}  // namespace

WeightsPlan plan_as_gguf(const Checkpoint& source, const Target& target, const std::string& file_name) {
  const Model model = bind_model(source);
  GgufPlan gguf = plan_gguf(source, model, {dtype_named(target.type).value(), target.allow_nonfinite});
  WeightsPlan plan{.side_files = source.files};
  for (const TensorUse& use : model.uses) plan.tensors.push_back(account_for(use, gguf));
  plan.files.push_back({file_name, std::move(gguf.file)});
  return plan;
}

}  // namespace slipway

#include "convert/plan.h"

#include <utility>

#include "formats/gguf/writer.h"

namespace slipway {
namespace {

FilePlan copy_of(const SharedBytes& file) {
  return {.tensors = {{"copying", stored_tensor(file, 0, DType::u8, {file->size()})}}, .size = file->size()};
}

TensorRecord account_for(const TensorUse& use, const GgufPlan& gguf) {
  if (!use.slot) return {use.name, "dropped", use.why_unused};
  const GgufPlacement& placement = gguf.placements.at(*use.slot);
  return {use.name, "written", placement.reason, placement.name, placement.dtype};
}

}  // namespace

ConversionPlan plan_conversion(const Checkpoint& source, const Target& target, const Destination& destination) {
  const Model model = bind_model(source);
  GgufPlan gguf = plan_gguf(source, model, target.dtype);

  ConversionPlan plan{.receipt = {.target = target_name(target)}};
  for (const TensorUse& use : model.uses) plan.receipt.tensors.push_back(account_for(use, gguf));
  plan.files.push_back({destination.weights_name, std::move(gguf.file)});
  if (destination.scope == StagedOutput::Scope::folder) {
    for (const auto& [name, file] : source.files) plan.files.push_back({name, copy_of(file)});
  }
  for (const auto& [name, content] : plan.files) {
    plan.receipt.files.push_back({name, content.size});
    plan.bytes += content.size;
  }
  return plan;
}

Receipt write_plan(const ConversionPlan& plan, StagedOutput& out, std::size_t threads) {
  out.require_space(plan.bytes);
  Receipt receipt = plan.receipt;
  Progress progress{"converting", plan.bytes, Progress::Unit::bytes};
  for (std::size_t i = 0; i < plan.files.size(); ++i) {
    File file = out.create(plan.files[i].name);
    receipt.files[i].sha256 = write_planned_file(plan.files[i].content, file, threads, progress);
  }
  return receipt;
}

}  // namespace slipway

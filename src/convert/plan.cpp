#include "convert/plan.h"

#include <algorithm>
#include <utility>

#include "convert/plan_weights.h"
#include "text/tokenizer/class_override.h"

namespace slipway {
namespace {

FilePlan copy_of(const SharedBytes& file) {
  return {.tensors = {{"copying", stored_tensor(file, 0, DType::u8, {file->size()})}}, .size = file->size()};
}

WeightsPlan plan_weights(const Checkpoint& source, const Target& target, const Destination& destination) {
  switch (target.format) {
    case Target::Format::safetensors:
      return plan_as_safetensors(source, target);
    case Target::Format::gguf:
      return plan_as_gguf(source, target, destination.gguf_name);
    case Target::Format::bnb_int8:
    case Target::Format::bnb_nf4:
    case Target::Format::fp8:
      return plan_as_quantized_safetensors(source, target);
    case Target::Format::onnx:
      return plan_as_onnx(source, target);
  }
  std::unreachable();
}

bool has_merged_adapter(const Checkpoint& source) {
  return std::ranges::any_of(source.consumed, [](const ConsumedTensor& tensor) {
    return tensor.action == "merged" && (tensor.name.contains(".lora_") || tensor.name.contains("trainable_tokens"));
  });
}

}  // namespace

ConversionPlan plan_conversion(const Checkpoint& source, const Target& target, const Destination& destination) {
  WeightsPlan weights = plan_weights(source, target, destination);
  ConversionPlan plan{.files = std::move(weights.files),
                      .receipt = {.target = target_name(target),
                                  .tensors = std::move(weights.tensors),
                                  .bits_per_weight = weights.bits_per_weight,
                                  .notes = std::move(weights.notes)}};
  if (target.format != Target::Format::gguf) {
    if (auto note = tokenizer::class_override_note(source)) plan.receipt.notes.push_back(*std::move(note));
  }
  plan.entry_name = plan.files.back().name;
  for (const auto& [name, action, reason] : source.consumed) plan.receipt.tensors.push_back({name, action, reason});
  if (destination.scope == StagedOutput::Scope::folder) {
    for (const auto& [name, file] : weights.side_files) plan.files.push_back({name, copy_of(file)});
    if (weights.side_files.contains("README.md") && has_merged_adapter(source)) {
      plan.receipt.notes.emplace_back("README.md is the base model's card; rewrite it before you publish.");
    }
  }
  for (const auto& [name, content] : plan.files) {
    plan.receipt.files.push_back({name, content.size});
    plan.bytes += content.size;
  }
  return plan;
}

Receipt write_plan(ConversionPlan plan, StagedOutput& out, std::size_t threads) {
  out.require_space(plan.bytes);
  Receipt receipt = std::move(plan.receipt);
  Progress progress{"converting", plan.bytes, Progress::Unit::bytes};
  for (std::size_t i = 0; i < plan.files.size(); ++i) {
    File file = out.create(plan.files[i].name);
    receipt.files[i].sha256 = write_planned_file(plan.files[i].content, file, threads, progress);
  }
  return receipt;
}

}  // namespace slipway

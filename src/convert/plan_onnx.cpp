#include <utility>

#include "convert/plan_weights.h"
#include "formats/onnx/package.h"
#include "formats/onnx/writer.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

/// The I/O types are those that onnxruntime-genai's builder picks, for which each provider has its fast kernels.
OnnxOptions onnx_options(const Target& target) {
  if (const std::optional<DType> dtype = dtype_named(target.type)) {
    return {.io_type = *dtype, .allow_nonfinite = target.allow_nonfinite};
  }
  const bool cpu = target.provider == Target::Provider::cpu;
  return {.io_type = cpu ? DType::f32 : DType::f16,
          .bits = target.type == "int4" ? 4UZ : 8UZ,
          .int8_activations = cpu,
          .allow_nonfinite = target.allow_nonfinite};
}

TensorRecord onnx_record(const TensorUse& use, const OnnxPlan& exported) {
  if (!use.slot) return {use.name, "dropped", use.why_unused};
  const OnnxPlacement& placement = exported.placements.at(*use.slot);
  return {use.name, "written", placement.reason, placement.name, placement.dtype, placement.error};
}

std::vector<std::string> onnx_caveats(const OnnxOptions& options, const SideFiles& files) {
  std::vector<std::string> notes;
  if (options.io_type == DType::f16) {
    notes.emplace_back(
        "On a GPU this graph computes in f16, where an activation beyond 65,504 overflows. Verification runs on the "
        "CPU, which widens f16 and can miss that, so try the graph on the GPU too.");
  }
  if (!has_tokenizer(files)) {
    notes.emplace_back(
        "The source has no tokenizer, so the folder has none: it takes only token ids and cannot be verified. Put the "
        "tokenizer's files beside the source's weights and convert again.");
  }
  return notes;
}

}  // namespace

WeightsPlan plan_as_onnx(const Checkpoint& source, const Target& target) {
  const Model model = bind_model(source);
  const OnnxOptions options = onnx_options(target);
  OnnxPlan exported = plan_onnx(source.origin, model, options);
  WeightsPlan plan{.side_files =
                       onnx_package_files(source, model.spec, {.cuda = target.provider == Target::Provider::cuda})};
  plan.notes = onnx_caveats(options, plan.side_files);
  for (const TensorUse& use : model.uses) plan.tensors.push_back(onnx_record(use, exported));
  if (options.bits != 0) plan.bits_per_weight = exported.bits_per_weight;
  plan.files.push_back(std::move(exported.data));
  plan.files.push_back(std::move(exported.graph));
  return plan;
}

}  // namespace slipway

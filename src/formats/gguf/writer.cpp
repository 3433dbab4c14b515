#include "formats/gguf/writer.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "formats/gguf/conventions.h"
#include "formats/gguf/header.h"
#include "formats/gguf/mix.h"
#include "formats/gguf/spec_keys.h"
#include "formats/gguf/vocabulary_keys.h"
#include "tensor/error_meter.h"
#include "tensor/finite.h"
#include "tensor/transforms.h"
#include "text/chat_template.h"

namespace slipway {
namespace {

constexpr std::int64_t quantization_version = 2;

GgufMetadata describe(const Checkpoint& checkpoint, const ModelSpec& spec, DType dtype) {
  GgufMetadata metadata{{"general.type", std::string{"model"}},
                        {"general.file_type", gguf_file_type(dtype)},
                        {"general.quantization_version", quantization_version}};
  put_spec(metadata, spec);
  put_vocabulary(metadata, gguf_vocabulary(checkpoint, spec.vocabulary_size));
  if (auto source = chat_template_source(checkpoint.files)) metadata[gguf_chat_template_key] = *std::move(source);
  return metadata;
}

/// Asks the parts, since parts of different types are fused as floats.
bool was_quantized(const Model& model, const std::vector<Slot>& slots) {
  return std::ranges::any_of(slots, [&](const Slot& slot) {
    return !slot.bias && info(model.at(slot.role, slot.layer).weight.dtype()).block_values > 1;
  });
}

GgufPlacement place(const Model& model, const GgufModelTensor& expected, const GgufTensorType& choice) {
  GgufPlacement placement{expected.name, choice.dtype, choice.reason, choice.intended, expected.tensor.values()};
  if (info(choice.dtype).block_values == 1) return placement;
  if (expected.tensor.dtype() == choice.dtype) {
    placement.reason += "; the source's blocks are kept as they are";
    return placement;
  }
  if (!choice.importance.empty()) placement.reason += ", with scales that favour the final norm's outliers";
  placement.error = std::make_shared<ErrorMeter>();
  placement.requantized = was_quantized(model, expected.slots);
  return placement;
}

Tensor stored_as(const Tensor& source, const GgufTensorType& choice, const std::shared_ptr<ErrorMeter>& meter,
                 bool allow_nonfinite) {
  // Quantizing refuses NaN and infinity by itself.
  if (meter && !choice.importance.empty()) return weighted_q6_k(source, choice.importance, meter);
  const Tensor result = cast(source, choice.dtype, Overflow::refuse, meter);
  return allow_nonfinite || meter ? result : require_finite(result);
}

}  // namespace

GgufPlan plan_gguf(const Checkpoint& checkpoint, const Model& model, const GgufOptions& options) {
  std::map<Slot, std::string_view> source_names;
  for (const TensorUse& use : model.uses) {
    if (use.slot) source_names[*use.slot] = use.name;
  }

  GgufHeader header{describe(checkpoint, model.spec, options.dtype)};
  GgufPlan plan;
  for (const GgufModelTensor& expected : gguf_tensors(model)) {
    for (const Slot& slot : expected.slots) plan.placement_of.emplace(slot, plan.placements.size());
    const GgufTensorType choice = choose_gguf_type(model, expected, options.dtype);
    const GgufPlacement& placement = plan.placements.emplace_back(place(model, expected, choice));

    const Tensor stored = stored_as(expected.tensor, choice, placement.error, options.allow_nonfinite);
    const std::string label =
        fmt::format("{}: tensor {:?}", checkpoint.origin,
                    expected.slots.empty() ? expected.name : source_names[expected.slots.front()]);
    header.tensors.push_back(
        {expected.name, ggml_type(stored.dtype()), stored.shape(), plan.file.size, stored.bytes()});
    plan.file.tensors.push_back({label, stored, plan.file.size});
    plan.file.size += round_up(stored.bytes(), gguf_default_alignment);
  }

  plan.file.put_header_first(encode_gguf_header(header));
  return plan;
}

}  // namespace slipway

#include "formats/gguf/writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "formats/gguf/conventions.h"
#include "formats/gguf/header.h"
#include "formats/gguf/spec_keys.h"
#include "formats/gguf/vocabulary_keys.h"
#include "kernels/codecs.h"
#include "tensor/finite.h"
#include "tensor/transforms.h"
#include "text/chat_template.h"

namespace slipway {
namespace {

constexpr std::int64_t quantization_version = 2;

/// llama.cpp's number for a file of mostly this type.
std::int64_t file_type(DType dtype) {
  static const std::map<DType, std::int64_t> numbers{
      {DType::f32, 0}, {DType::f16, 1}, {DType::q8_0, 7}, {DType::bf16, 32}};
  return numbers.at(dtype);
}

GgufMetadata describe(const Checkpoint& checkpoint, const ModelSpec& spec, DType dtype) {
  GgufMetadata metadata{{"general.type", std::string{"model"}},
                        {"general.file_type", file_type(dtype)},
                        {"general.quantization_version", quantization_version}};
  put_spec(metadata, spec);
  put_vocabulary(metadata, gguf_vocabulary(checkpoint, spec.vocabulary_size));
  if (auto source = chat_template_source(checkpoint.files)) metadata[gguf_chat_template_key] = *std::move(source);
  return metadata;
}

/// Whether the final norm amplifies a few channels far beyond the rest. They set the scale of their blocks, in the
/// head and in its quantized input, and swamp the channels beside them. docs/convert.md has the measurements.
bool head_input_has_outliers(const Model& model) {
  constexpr float outlier_ratio = 8;
  std::vector<float> gains = model.at(Role::output_norm).weight.to_f32();
  const float largest = kernels::max_magnitude(gains);
  if (!std::isfinite(largest)) return false;
  const auto median = gains.begin() + std::ssize(gains) / 2;
  std::ranges::nth_element(gains, median, {}, [](float gain) { return std::abs(gain); });
  return largest > outlier_ratio * std::abs(*median);
}

/// Whether the cast loses precision that f16 would keep.
bool is_coarser_than_f16(DType from, DType to) {
  if (to == DType::bf16) return from == DType::f16 || from == DType::f32 || from == DType::f64 || from == DType::q8_0;
  return info(to).block_values > 1 && from != to;
}

GgufPlacement place(const Model& model, const GgufModelTensor& expected, DType wanted) {
  const Tensor& tensor = expected.tensor;
  if (tensor.shape().size() == 1 || expected.slots.front().role == Role::position_embedding) {
    return {expected.name, DType::f32, "norms, biases and position tables are kept in f32"};
  }
  const bool is_head =
      expected.slots.front().role == (model.spec.tied_head ? Role::token_embedding : Role::output_head);
  if (is_head && is_coarser_than_f16(tensor.dtype(), wanted) && head_input_has_outliers(model)) {
    return {expected.name, DType::f16,
            fmt::format("the final norm has outliers, which a head in {} would turn into noise", wanted)};
  }
  if (tensor.columns() % info(wanted).block_values != 0) {
    return {expected.name, DType::f16,
            fmt::format("rows of {} values are not whole {} blocks", tensor.columns(), wanted)};
  }
  return {expected.name, wanted, "matrices get the target's type"};
}

Tensor stored_as(const Tensor& source, DType dtype, bool allow_nonfinite) {
  const Tensor result = cast(source, dtype);
  const bool checked_by_cast = source.dtype() != dtype && info(dtype).block_values > 1;
  return allow_nonfinite || checked_by_cast ? result : require_finite(result);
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
    const GgufPlacement placement = place(model, expected, options.dtype);
    for (const Slot& slot : expected.slots) plan.placements.emplace(slot, placement);

    const Tensor stored = stored_as(expected.tensor, placement.dtype, options.allow_nonfinite);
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

#include <nlohmann/json.hpp>

#include <map>
#include <memory>
#include <utility>

#include "base/error.h"
#include "convert/anatomy.h"
#include "convert/module_choice.h"
#include "convert/plan_safetensors.h"
#include "convert/plan_weights.h"
#include "formats/bnb/writer.h"
#include "formats/fp8/writer.h"
#include "formats/safetensors/writer.h"
#include "model/config_edit.h"
#include "model/plain_tensors.h"
#include "tensor/error_meter.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

void require_quantizable(const Checkpoint& source, const Target& target) {
  if (!source.config) {
    throw Error{Kind::bad_input,
                "{}: has no config.json, in which {} must describe its codes; put the model's beside the weights",
                source.origin, target_name(target)};
  }
  if (is_prequantized(source)) {
    throw Error{Kind::bad_input,
                "{}: is quantized in a way that cannot be decoded, as only bitsandbytes and FP8 can; convert the model "
                "from before it was quantized",
                source.origin};
  }
}

BnbType bnb_type_of(const Target& target) {
  return target.format == Target::Format::bnb_int8 ? BnbType::int8 : BnbType::nf4;
}

/// Neither library computes in f64.
DType quantizable_dtype(DType dtype) { return dtype == DType::f64 ? DType::f32 : dtype; }

TensorGroup quantize_module(const std::string& module, const Tensor& weight, Layout layout, const Target& target,
                            TensorRecord& record) {
  Tensor matrix = cast(weight, quantizable_dtype(weight.dtype()));
  if (layout == Layout::conv1d) matrix = transpose(matrix);
  const auto meter = std::make_shared<ErrorMeter>();
  TensorGroup group = target.format == Target::Format::fp8 ? fp8_tensors(module, matrix, meter)
                                                           : bnb_tensors(bnb_type_of(target), module, matrix, meter);
  record.reason = fmt::format("{}quantized from {}, with its scales beside it",
                              layout == Layout::conv1d ? "transposed and " : "", weight.dtype());
  record.dtype = group.front().tensor.dtype();
  record.error = meter;
  return group;
}

SideFiles quantized_side_files(Checkpoint& model, const ModuleChoice& choice, const Target& target) {
  const DType dtype = quantizable_dtype(prevailing_dtype(model.tensors).value_or(DType::f32));
  set_config_object(model, "quantization_config",
                    target.format == Target::Format::fp8
                        ? fp8_config(fp8_ignore_list(choice))
                        : bnb_config(bnb_type_of(target), dtype, bnb_skip_list(choice)));
  const std::string smash_name = "smash_config.json";
  model.files.erase(smash_name);
  if (target.smash_config) {
    const bool generates_text = !Anatomy{model}.head.empty();
    model.files[smash_name] = bytes_in_memory(smash_name, smash_config(bnb_type_of(target), generates_text));
  }
  return std::move(model.files);
}

std::vector<std::string> notes_on_refused(const ModuleChoice& choice) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [module, reason] : choice.refused) by_reason[reason].push_back(module);
  std::vector<std::string> notes;
  notes.reserve(by_reason.size());
  for (const auto& [reason, modules] : by_reason) {
    notes.push_back(fmt::format("Not quantized, since {}: {}.", reason, summarize_modules(modules)));
  }
  return notes;
}

double bits_per_parameter(std::span<const NamedTensor> parameters, std::span<const TensorGroup> groups) {
  double bits = 0;
  double count = 0;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (is_mask(parameters[i])) continue;
    count += static_cast<double>(parameters[i].tensor.values());
    for (const NamedTensor& stored : groups[i]) bits += 8 * static_cast<double>(stored.tensor.bytes());
  }
  return bits / count;
}

}  // namespace

WeightsPlan plan_as_quantized_safetensors(const Checkpoint& source, const Target& target) {
  require_quantizable(source, target);
  auto [model, records] = as_plain_model(source, target);
  const ModuleChoice choice = choose_modules(model, target);
  std::vector<TensorGroup> groups;
  for (TensorRecord& record : records) {
    if (record.output.empty()) continue;
    const NamedTensor& named = model.tensors[groups.size()];
    const std::string module = named.name.ends_with(".weight") ? named.name.substr(0, named.name.rfind('.')) : "";
    if (const auto chosen = choice.quantized.find(module); chosen != choice.quantized.end()) {
      groups.push_back(quantize_module(module, named.tensor, chosen->second, target, record));
      continue;
    }
    if (const auto refused = choice.refused.find(module); refused != choice.refused.end()) {
      record.reason += "; not quantized, since " + refused->second;
    }
    groups.push_back({checked_for_writing(named, target)});
  }
  return {.files = plan_grouped_safetensors(groups, target.max_shard_bytes, source.origin),
          .tensors = std::move(records),
          .side_files = quantized_side_files(model, choice, target),
          .bits_per_weight = bits_per_parameter(model.tensors, groups),
          .notes = notes_on_refused(choice)};
}

}  // namespace slipway

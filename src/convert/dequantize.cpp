#include "convert/dequantize.h"

#include <nlohmann/json.hpp>

#include <map>
#include <set>
#include <utility>

#include "base/error_context.h"
#include "base/problems.h"
#include "formats/bnb/reader.h"
#include "formats/fp8/reader.h"
#include "model/config_edit.h"
#include "model/linear_modules.h"
#include "model/plain_tensors.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

constexpr std::string_view quantization_key = "quantization_config";

/// The first versions wrote no `quant_method`.
bool names_bitsandbytes(const Json& config) {
  const auto settings = config.find(quantization_key);
  if (settings == config.end() || !settings->is_object()) return false;
  const auto method = settings->find("quant_method");
  return method == settings->end() ? settings->contains("load_in_8bit") || settings->contains("load_in_4bit")
                                   : *method == "bitsandbytes";
}

/// Once the config no longer says that they are codes, they would pass for weights.
void refuse_unexplained_codes(const Checkpoint& stored, const Quantization& quantization) {
  std::set<std::string_view> decoded;
  for (const QuantizedWeight& weight : quantization.weights) decoded.insert(weight.name);
  const TensorIndex index{stored};
  Problems problems;
  for (const auto& [name, tensor, same_as] : stored.tensors) {
    const bool has_scales = index.find(name + ".absmax") != nullptr;
    const bool is_bytes = name.ends_with("weight") && (tensor.dtype() == DType::i8 || tensor.dtype() == DType::u8);
    if ((is_bytes || has_scales) && !decoded.contains(name))
      problems.add("without 'SCB' or 'quant_state'", "{:?}", name);
  }
  problems.raise("holds bitsandbytes codes that cannot be decoded; download or save the model again");
}

Quantization find_stored_quantization(const Checkpoint& stored) {
  const Field settings = Field{"config.json", stored.config}[quantization_key];
  if (settings && !names_bitsandbytes(*stored.config)) {
    return settings.is_object() ? read_fp8(stored, settings) : Quantization{};
  }
  // Trainers save such tensors under the unquantized model's config, too.
  Quantization found = read_bnb(stored);
  if (settings || !found.weights.empty()) refuse_unexplained_codes(stored, found);
  return found;
}

}  // namespace

Quantization find_quantization(const Checkpoint& stored) {
  if (!stored.config) return {};
  Quantization found = within(stored.origin, [&] { return find_stored_quantization(stored); });
  if (found.scheme == "fp8") return found;
  const LinearModules modules{*stored.config};
  for (QuantizedWeight& weight : found.weights) {
    if (!modules.is_conv1d(std::string_view{weight.name}.substr(0, weight.name.rfind('.')))) continue;
    weight.values = transpose(weight.values);
    weight.tolerance = transpose(weight.tolerance);
  }
  return found;
}

Checkpoint dequantize(Checkpoint stored, const Quantization& quantization) {
  // A model that was merged and saved in floating point may still have its base's setting.
  if (quantization.weights.empty() && !(stored.config && names_bitsandbytes(*stored.config))) return stored;
  std::map<std::string_view, const Tensor*> decoded;
  std::map<std::string_view, ConsumedTensor> consumed;
  for (const QuantizedWeight& weight : quantization.weights) {
    decoded.emplace(weight.name, &weight.values);
    for (const std::string& name : weight.companions) {
      consumed[name] = {name, "merged", fmt::format("into its weight, which is decoded from {}", quantization.scheme)};
    }
  }
  for (const std::string& name : quantization.activation_scales) {
    consumed[name] = {name, "dropped", "for quantizing activations, which the decoded model does not do"};
  }
  std::erase_if(stored.tensors, [&](const NamedTensor& named) { return consumed.contains(named.name); });
  for (const auto& [name, record] : consumed) stored.consumed.push_back(record);

  std::vector<NamedTensor> others = stored.tensors;
  std::erase_if(others, [&](const NamedTensor& named) { return decoded.contains(named.name); });
  const DType usual = prevailing_dtype(others).value_or(DType::f32);
  for (NamedTensor& named : stored.tensors) {
    const auto found = decoded.find(named.name);
    if (found != decoded.end()) named.tensor = rounded(*found->second, usual == DType::f64 ? DType::f32 : usual);
  }
  remove_config_key(stored, quantization_key);
  stored.files.erase("smash_config.json");
  stored.dequantized_bits = quantization.bits;
  return stored;
}

}  // namespace slipway

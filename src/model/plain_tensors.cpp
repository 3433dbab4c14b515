#include "model/plain_tensors.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/architecture.h"
#include "model/config.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

bool is_quantized(const NamedTensor& named) { return info(named.tensor.dtype()).block_values > 1; }

/// Blocks come only from GGUF files, whose architecture is known.
std::set<std::string> conv1d_names(const Checkpoint& checkpoint) {
  if (!checkpoint.config) return {};
  const ModelSpec spec = read_config(*checkpoint.config);
  std::set<std::string> names;
  for (const ExpectedTensor& expected : expected_tensors(spec, architecture_named(spec.architecture).naming)) {
    if (expected.layout == Layout::conv1d) names.insert(expected.name);
  }
  return names;
}

}  // namespace

bool is_mask(const NamedTensor& named) {
  const std::string_view last = std::string_view{named.name}.substr(named.name.rfind('.') + 1);
  const Shape& shape = named.tensor.shape();
  const bool is_causal_square = last == "bias" && shape.size() == 4 && shape == Shape{1, 1, shape[3], shape[3]};
  return is_causal_square || last == "masked_bias" || last == "mask" || last == "mask_value" || last.ends_with("_mask");
}

std::optional<DType> prevailing_dtype(std::span<const NamedTensor> tensors) {
  std::map<DType, std::size_t> values;
  for (const NamedTensor& named : tensors) {
    const DTypeInfo& type = info(named.tensor.dtype());
    if (type.floating && !is_mask(named)) values[type.dtype] += named.tensor.values();
  }
  const auto most = std::ranges::max_element(values, {}, [](const auto& entry) { return entry.second; });
  return most == values.end() || info(most->first).block_bytes == 1 ? std::nullopt : std::optional{most->first};
}

std::vector<NamedTensor> dequantized(const Checkpoint& checkpoint) {
  std::vector<NamedTensor> tensors = checkpoint.tensors;
  if (std::ranges::none_of(tensors, is_quantized)) return tensors;
  const std::set<std::string> transposed = conv1d_names(checkpoint);
  for (NamedTensor& named : tensors) {
    if (!is_quantized(named)) continue;
    named.tensor = transposed.contains(named.name) ? transpose(named.tensor) : cast(named.tensor, DType::f32);
  }
  return tensors;
}

Tensor cast_floating(const NamedTensor& named, DType dtype) {
  if (!info(named.tensor.dtype()).floating) return named.tensor;
  return cast(named.tensor.unrounded(), dtype, is_mask(named) ? Overflow::to_infinity : Overflow::refuse);
}

}  // namespace slipway

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "convert/plan_weights.h"
#include "formats/safetensors/writer.h"
#include "model/config_edit.h"
#include "model/plain_tensors.h"
#include "model/ties.h"
#include "tensor/finite.h"

namespace slipway {
namespace {

/// Its tensors are codes and scales, and its config's dtype is the one to compute in.
bool is_prequantized(const Checkpoint& source) {
  return source.config && !source.config->value("quantization_config", Json{}).is_null();
}

/// The floating type that most of the weights have, among those that a config can name.
std::optional<DType> prevailing_dtype(std::span<const NamedTensor> tensors) {
  std::map<DType, std::size_t> values;
  for (const NamedTensor& named : tensors) {
    const DTypeInfo& type = info(named.tensor.dtype());
    if (type.floating && !is_mask(named)) values[type.dtype] += named.tensor.values();
  }
  const auto most = std::ranges::max_element(values, {}, [](const auto& entry) { return entry.second; });
  return most == values.end() || info(most->first).block_bytes == 1 ? std::nullopt : std::optional{most->first};
}

SideFiles updated_side_files(Checkpoint model, std::span<const NamedTensor> stored, const Target& target,
                             const Ties& ties) {
  if (ties.contradicted) set_config_flag(model, "tie_word_embeddings", false);
  const std::optional<DType> dtype = is_prequantized(model) ? std::nullopt : prevailing_dtype(stored);
  if (dtype && (target.dtype || config_names_other_dtype(model, *dtype))) set_config_dtype(model, *dtype);
  return std::move(model.files);
}

std::string reason_for_type(const Tensor& source, DType after, const Target& target) {
  if (&source.unrounded() != &source) return "computed in f32 and rounded once";
  const DType before = source.dtype();
  if (before != after) return fmt::format("{} from {}", info(before).block_values > 1 ? "dequantized" : "cast", before);
  return target.dtype && after != target.dtype ? "only floating-point tensors are cast" : "copied";
}

}  // namespace

WeightsPlan plan_as_safetensors(const Checkpoint& source, const Target& target) {
  if (target.dtype && is_prequantized(source)) {
    throw Error{Kind::bad_input,
                "{}: is quantized (config.json has 'quantization_config'), and its codes cannot be cast; leave --dtype "
                "out, or convert the model from before it was quantized",
                source.origin};
  }
  const Ties ties = find_ties(source);
  const std::vector<NamedTensor> plain = dequantized(source);
  WeightsPlan plan;
  std::vector<NamedTensor> stored;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const std::string& name = plain[i].name;
    if (const auto tie = ties.stored_under.find(name); tie != ties.stored_under.end()) {
      plan.tensors.push_back(
          {name, "dropped", fmt::format("tied to {}, and stored once under that name", tie->second)});
      continue;
    }
    const Tensor tensor = target.dtype ? cast_floating(plain[i], *target.dtype) : plain[i].tensor;
    stored.push_back({name, target.allow_nonfinite || is_mask(plain[i]) ? tensor : require_finite(tensor)});
    const std::string reason = reason_for_type(source.tensors[i].tensor, tensor.dtype(), target);
    plan.tensors.push_back({name, "written", reason, name, tensor.dtype()});
  }
  plan.files = plan_safetensors(stored, target.max_shard_bytes, source.origin);
  plan.side_files = updated_side_files(source, stored, target, ties);
  return plan;
}

}  // namespace slipway

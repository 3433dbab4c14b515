#include "convert/plan_safetensors.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "convert/plan_weights.h"
#include "formats/safetensors/writer.h"
#include "model/config_edit.h"
#include "model/plain_tensors.h"
#include "model/ties.h"
#include "tensor/finite.h"

namespace slipway {
namespace {

void update_config(Checkpoint& model, const Target& target, const Ties& ties) {
  if (ties.contradicted) set_config_flag(model, "tie_word_embeddings", false);
  const std::optional<DType> dtype = is_prequantized(model) ? std::nullopt : prevailing_dtype(model.tensors);
  if (dtype && (target.dtype || config_names_other_dtype(model, *dtype))) set_config_dtype(model, *dtype);
}

std::string reason_for_type(const Tensor& source, DType after, const Target& target) {
  if (&source.unrounded() != &source) return "computed in f32 and rounded once";
  const DType before = source.dtype();
  if (before != after) return fmt::format("{} from {}", info(before).block_values > 1 ? "dequantized" : "cast", before);
  return target.dtype && after != target.dtype ? "only floating-point tensors are cast" : "copied";
}

}  // namespace

bool is_prequantized(const Checkpoint& source) {
  return source.config && !source.config->value("quantization_config", Json{}).is_null();
}

PlainModel as_plain_model(const Checkpoint& source, const Target& target) {
  const Ties ties = find_ties(source);
  const std::vector<NamedTensor> plain = dequantized(source);
  PlainModel result{{.origin = source.origin, .config = source.config, .files = source.files}};
  result.model.tensors.reserve(plain.size());
  result.records.reserve(plain.size());
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const std::string& name = plain[i].name;
    if (const auto tie = ties.stored_under.find(name); tie != ties.stored_under.end()) {
      result.records.push_back(
          {name, "dropped", fmt::format("tied to {}, and stored once under that name", tie->second)});
      continue;
    }
    const Tensor tensor = target.dtype ? cast_floating(plain[i], *target.dtype) : plain[i].tensor;
    result.model.tensors.push_back({name, tensor});
    const std::string reason = reason_for_type(source.tensors[i].tensor, tensor.dtype(), target);
    result.records.push_back({name, "written", reason, name, tensor.dtype()});
  }
  update_config(result.model, target, ties);
  return result;
}

NamedTensor checked_for_writing(NamedTensor named, const Target& target) {
  if (!target.allow_nonfinite && !is_mask(named)) named.tensor = require_finite(named.tensor);
  return named;
}

WeightsPlan plan_as_safetensors(const Checkpoint& source, const Target& target) {
  if (target.dtype && is_prequantized(source)) {
    throw Error{Kind::bad_input,
                "{}: is quantized (config.json has 'quantization_config'), and its codes cannot be cast; leave --dtype "
                "out, or convert the model from before it was quantized",
                source.origin};
  }
  auto [model, records] = as_plain_model(source, target);
  for (NamedTensor& named : model.tensors) named = checked_for_writing(named, target);
  return {plan_safetensors(model.tensors, target.max_shard_bytes, source.origin), std::move(records),
          std::move(model.files)};
}

}  // namespace slipway

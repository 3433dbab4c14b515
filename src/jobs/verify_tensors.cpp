#include "jobs/verify_tensors.h"

#include <map>

#include "base/error.h"
#include "base/progress.h"
#include "convert/dequantize.h"
#include "jobs/diff_side.h"
#include "measure/rounding_check.h"
#include "measure/tensor_comparison.h"
#include "model/plain_tensors.h"
#include "model/ties.h"

namespace slipway {
namespace {

using TensorsByName = std::map<std::string, NamedTensor>;

TensorsByName by_name(const Checkpoint& checkpoint) {
  TensorsByName tensors;
  for (const NamedTensor& named : dequantized(checkpoint)) tensors.emplace(named.name, named);
  return tensors;
}

/// Those of `full` that `other` neither stores nor would get back by a tie.
std::vector<std::string> lacking(const Checkpoint& full, const Checkpoint& other, const TensorsByName& in_other) {
  std::vector<std::string> names;
  for (const NamedTensor& named : full.tensors) {
    if (!in_other.contains(named.name)) names.push_back(named.name);
  }
  if (!names.empty() && config_tie(other) != false) {
    const Ties ties = find_ties(full);
    std::erase_if(names, [&](const std::string& name) { return ties.stored_under.contains(name); });
  }
  for (std::string& name : names) name = fmt::format("{:?}", name);
  return names;
}

/// A decoded checkpoint no longer has its scales, so this reads its headers again.
std::map<std::string, QuantizedWeight> quantized_weights_of(const Checkpoint& artifact) {
  if (artifact.dequantized_bits == 0) return {};
  std::map<std::string, QuantizedWeight> weights;
  const Quantization stored = find_quantization(DiffSide{find_source(artifact.origin), false}.open_stored());
  for (const QuantizedWeight& weight : stored.weights) weights.emplace(weight.name, weight);
  return weights;
}

/// How they differ, or nothing. `quantized` is what the artifact's tensor was decoded from, or null.
std::string difference(const NamedTensor& source, const Tensor& artifact, const QuantizedWeight* quantized,
                       ThreadPool& pool) {
  if (source.tensor.shape() != artifact.shape()) {
    return fmt::format("has shape {}, not {}", format_shape(artifact.shape()), format_shape(source.tensor.shape()));
  }
  const DTypeInfo& type = info(artifact.dtype());
  if (source.tensor.dtype() != type.dtype && !(type.floating && info(source.tensor.dtype()).floating)) {
    return fmt::format("is {}, not {}", type.dtype, source.tensor.dtype());
  }
  if (quantized != nullptr) {
    const RoundingCheck rounding = check_rounding(source.tensor.unrounded(), artifact.unrounded(), *quantized, pool);
    if (rounding.values_beyond == 0) return {};
    return fmt::format("is off by more than quantizing explains in {} of {} values, and by up to {:.3g}",
                       format_count(rounding.values_beyond), format_count(artifact.values()), rounding.largest_error);
  }
  TensorComparison found;
  try {
    found = compare_tensors(type.encode != nullptr ? cast_floating(source, type.dtype) : source.tensor, artifact, pool);
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    return fmt::format("cannot match: the source {}", error.what());
  }
  if (found.equal()) return {};
  return fmt::format("differs in {} of {} values, by up to {:.3g}", format_count(found.differing_values),
                     format_count(artifact.values()), found.max_abs_diff);
}

}  // namespace

TensorCheck check_tensors(const Checkpoint& source, const Checkpoint& artifact, ThreadPool& pool) {
  const TensorsByName wanted = by_name(source);
  const TensorsByName found = by_name(artifact);
  if (const auto names = lacking(source, artifact, found); !names.empty()) {
    return {.failure = fmt::format("the artifact lacks tensors of the source: {}", format_list(names))};
  }
  if (const auto names = lacking(artifact, source, wanted); !names.empty()) {
    return {.failure = fmt::format("the artifact has tensors that the source lacks: {}", format_list(names))};
  }

  const std::map<std::string, QuantizedWeight> quantized = quantized_weights_of(artifact);
  TensorCheck check;
  std::vector<std::string> differences;
  Progress progress{"comparing", wanted.size(), Progress::Unit::steps};
  for (const auto& [name, named] : wanted) {
    progress.advance();
    const auto counterpart = found.find(name);
    if (counterpart == found.end()) continue;
    ++check.compared;
    const QuantizedWeight* codes = quantized.contains(name) ? &quantized.at(name) : nullptr;
    if (codes != nullptr) ++check.quantized;
    const std::string how = difference(named, counterpart->second.tensor, codes, pool);
    if (!how.empty()) differences.push_back(fmt::format("{:?} {}", name, how));
  }
  if (!differences.empty()) {
    check.failure = fmt::format("{} of {} tensors are not the source's; the first, {}",
                                format_count(differences.size()), format_count(check.compared), differences.front());
  }
  return check;
}

}  // namespace slipway

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "convert/plan_weights.h"
#include "formats/gguf/graph_limits.h"
#include "formats/gguf/writer.h"

namespace slipway {
namespace {

DType main_gguf_type(std::string_view type) {
  if (type.ends_with("_m")) type.remove_suffix(2);
  const std::optional<DType> dtype = dtype_named(type);
  if (!dtype) throw std::logic_error{"a GGUF target must be resolved to a type before it is planned"};
  return *dtype;
}

TensorRecord account_for(const TensorUse& use, const GgufPlan& gguf) {
  if (!use.slot) return {use.name, "dropped", use.why_unused};
  const GgufPlacement& placement = gguf.placements[gguf.placement_of.at(*use.slot)];
  return {use.name, "written", placement.reason, placement.name, placement.dtype, placement.error};
}

double mean_bits(const GgufPlan& gguf, DType GgufPlacement::* type) {
  double bits = 0;
  double values = 0;
  for (const GgufPlacement& placement : gguf.placements) {
    const DTypeInfo& stored = info(placement.*type);
    bits += 8 * static_cast<double>(placement.values * stored.block_bytes) / static_cast<double>(stored.block_values);
    values += static_cast<double>(placement.values);
  }
  return bits / values;
}

std::optional<std::string> fallback_note(const GgufPlan& gguf) {
  std::size_t count = 0;
  std::size_t block_values = 0;
  std::set<std::string> types;
  for (const GgufPlacement& placement : gguf.placements) {
    if (placement.dtype == placement.intended) continue;
    ++count;
    block_values = std::max(block_values, info(placement.intended).block_values);
    types.emplace(info(placement.dtype).name);
  }
  if (count == 0) return std::nullopt;
  return fmt::format(
      "In {} of the tensors the rows are not a multiple of {} values, so they fell back to {}. The file has {:.2f} "
      "bits "
      "per weight in place of {:.2f}.",
      count, block_values, format_list(std::vector(types.begin(), types.end())), mean_bits(gguf, &GgufPlacement::dtype),
      mean_bits(gguf, &GgufPlacement::intended));
}

std::optional<std::string> double_loss_note(const Checkpoint& source, const GgufPlan& gguf) {
  const auto count = std::ranges::count_if(gguf.placements, [&](const GgufPlacement& placement) {
    return placement.requantized || (placement.error && source.dequantized_bits != 0);
  });
  if (count == 0) return std::nullopt;
  return fmt::format(
      "The source is already quantized, so quantizing {} of the tensors adds a second loss, and the receipt's errors "
      "count only that one. Convert the original weights if you have them.",
      count);
}

}  // namespace

WeightsPlan plan_as_gguf(const Checkpoint& source, const Target& target, const std::string& file_name) {
  const DType main = main_gguf_type(target.type);
  const Model model = bind_model(source);
  GgufPlan gguf = plan_gguf(source, model, {main, target.allow_nonfinite});
  WeightsPlan plan{.side_files = source.files, .notes = gguf_caveats(model.spec)};
  for (const TensorUse& use : model.uses) plan.tensors.push_back(account_for(use, gguf));
  if (info(main).block_values > 1) plan.bits_per_weight = mean_bits(gguf, &GgufPlacement::dtype);
  for (const auto& note : {fallback_note(gguf), double_loss_note(source, gguf)}) {
    if (note) plan.notes.push_back(*note);
  }
  plan.files.push_back({file_name, std::move(gguf.file)});
  return plan;
}

}  // namespace slipway

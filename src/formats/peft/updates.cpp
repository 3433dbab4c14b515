#include "formats/peft/updates.h"

#include <set>

#include "base/problems.h"
#include "formats/peft/keys.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

using Part = AdapterKey::Part;

/// The tensors that have one target.
struct Group {
  std::string module;
  std::map<Part, const NamedTensor*> parts;

  std::optional<Tensor> operator[](Part part) const {
    const auto found = parts.find(part);
    return found == parts.end() ? std::nullopt : std::optional{found->second->tensor};
  }
};

std::map<std::string, Group> group_by_target(std::span<const NamedTensor> tensors, Problems& problems) {
  std::map<std::string, Group> groups;
  std::set<std::string> adapters;
  for (const NamedTensor& tensor : tensors) {
    const AdapterKey key = parse_adapter_key(tensor.name);
    if (!key.adapter.empty()) adapters.insert(key.adapter);
    Group& group = groups[key.target];
    group.module = key.module;
    if (!group.parts.emplace(key.part, &tensor).second) problems.add("given twice", "{:?}", tensor.name);
    if (key.part > Part::original && !holds_weights(tensor.tensor.dtype())) {
      problems.add("unsupported type", "{:?} is {}", tensor.name, tensor.tensor.dtype());
    }
  }
  if (adapters.size() > 1) {
    for (const std::string& name : adapters) problems.add("several adapters in one file", "{:?}", name);
  }
  return groups;
}

std::optional<LowRankUpdate> low_rank_update(const Group& group, const AdapterOptions& options, Problems& problems) {
  const bool linear = group[Part::down] || group[Part::up];
  const bool embedding = group[Part::embedding_down] || group[Part::embedding_up];
  const auto down = group[embedding ? Part::embedding_down : Part::down];
  const auto up = group[embedding ? Part::embedding_up : Part::up];
  const auto magnitude = group[Part::magnitude];
  if (!linear && !embedding && !magnitude) return std::nullopt;

  const std::size_t rank = options.rank(group.module);
  if (!down || !up || (linear && embedding)) {
    problems.add("not one pair of factors", "{:?}", group.module);
  } else if (down->shape().size() != 2 || up->shape().size() != 2) {
    problems.add("not matrices (convolutions are not supported)", "{:?}", group.module);
  } else if (down->rows() != rank || up->columns() != rank) {
    problems.add("wrong rank", "{:?} has factors {} and {}, but rank {} in the config", group.module,
                 format_shape(down->shape()), format_shape(up->shape()), rank);
  } else if (options.dora != magnitude.has_value()) {
    problems.add(magnitude ? "a magnitude without use_dora" : "use_dora without a magnitude", "{:?}", group.module);
  } else if (magnitude && magnitude->values() != up->rows()) {
    problems.add("wrong shape", "{:?} has {} outputs but {} magnitudes", group.module, up->rows(), magnitude->values());
  } else {
    return LowRankUpdate{*down, *up, options.scale(group.module), embedding, magnitude};
  }
  return std::nullopt;
}

TensorUpdate read_update(const Group& group, const AdapterOptions& options, Problems& problems) {
  TensorUpdate update{.replacement = group[Part::whole] ? group[Part::whole] : group[Part::copy],
                      .low_rank = low_rank_update(group, options, problems)};
  update.own_copy = update.replacement && options.is_copied(group.module);
  if (const auto values = group[Part::up_bias]) {
    if (!options.lora_bias) problems.add("a bias without lora_bias", "{:?}", group.module);
    update.bias = {*values, options.scale(group.module)};
  }
  if (const auto values = group[Part::tokens]) {
    std::vector<std::size_t> rows = options.trainable_rows(group.module);
    if (values->shape().size() != 2 || values->rows() != rows.size()) {
      problems.add("wrong shape", "{:?} has trained tokens of {}, but the config lists {}", group.module,
                   format_shape(values->shape()), rows.size());
    }
    update.rows = {*values, std::move(rows)};
  }
  return update;
}

}  // namespace

void gather_updates(std::span<const NamedTensor> tensors, const AdapterOptions& options, Adapter& adapter) {
  Problems problems;
  const std::map<std::string, Group> groups = group_by_target(tensors, problems);
  for (const auto& [target, group] : groups) {
    TensorUpdate update = read_update(group, options, problems);
    for (const auto& [part, tensor] : group.parts) {
      if (part == Part::original && update.replacement) {
        adapter.dropped.push_back({tensor->name, "dropped", "the frozen original of a module that was trained whole"});
      } else if (part == Part::original) {
        problems.add("an original without its trained copy", "{:?}", tensor->name);
      } else if (part == Part::copy && group[Part::whole]) {
        adapter.dropped.push_back({tensor->name, "dropped", "a second name of " + group.parts.at(Part::whole)->name});
      } else {
        update.keys.push_back(tensor->name);
      }
    }
    if (options.lora_bias && group[Part::up]) {
      const auto bias = groups.find(group.module + ".bias");
      if (bias == groups.end() || !bias->second[Part::up_bias]) {
        problems.add("lora_bias without a bias", "{:?}", group.module);
      }
    }
    adapter.updates.emplace(target, std::move(update));
  }
  problems.raise(fmt::format("{}: the tensors do not fit {}; check that both come from one save", adapter.origin,
                             adapter_config_name));
}

}  // namespace slipway

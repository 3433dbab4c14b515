#include "measure/weights_comparison.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error_context.h"
#include "base/progress.h"
#include "model/architecture.h"
#include "model/plain_tensors.h"
#include "model/ties.h"

namespace slipway {
namespace {

/// Empty for an architecture that is not known.
std::string_view optional_prefix(const Checkpoint& model) {
  const Json type = model.config ? model.config->value("model_type", Json{}) : Json{};
  if (!type.is_string()) return {};
  try {
    return architecture_named(type.get_ref<const std::string&>()).naming.prefix;
  } catch (const Error&) {
    return {};
  }
}

struct Entry {
  NamedTensor plain;  ///< Decoded and in transformers' layout, if it is quantized.
  DType stored_dtype;
  const Entry* partner = nullptr;

  const std::string& name() const { return plain.name; }
  const std::string& tie_group() const { return plain.same_as.empty() ? plain.name : plain.same_as; }
  TensorChange::Side side() const { return {stored_dtype, plain.tensor.shape()}; }
  bool is_alone() const { return partner == nullptr; }

  void pair_with(Entry& other) {
    partner = &other;
    other.partner = this;
  }
};

std::vector<Entry> entries_of(const Checkpoint& model) {
  std::vector<Entry> entries;
  for (NamedTensor& plain : dequantized(model)) {
    entries.push_back({std::move(plain), model.tensors[entries.size()].tensor.dtype()});
  }
  return entries;
}

/// Pairs the entries that are still alone and whose names give the same key, and says whether there were any.
template <typename Key>
bool pair_by(std::span<Entry> a, std::span<Entry> b, const Key& key_of) {
  std::unordered_map<std::string_view, Entry*> alone;
  for (Entry& entry : b) {
    if (entry.is_alone()) alone.emplace(key_of(entry.name()), &entry);
  }
  bool any = false;
  for (Entry& entry : a) {
    if (!entry.is_alone()) continue;
    if (const auto found = alone.extract(key_of(entry.name()))) {
      entry.pair_with(*found.mapped());
      any = true;
    }
  }
  return any;
}

/// Some writers keep a tied matrix under the head's name, and others under the embedding's. Lending the head to the
/// other model, as a copy of a candidate, shows whether that model would restore it from there.
void pair_head_with_embedding(std::span<Entry> with_head, std::span<Entry> with_embedding, const Checkpoint& other) {
  const auto head = std::ranges::find(with_head, "lm_head.weight", &Entry::name);
  if (head == with_head.end() || !head->is_alone()) return;
  for (Entry& entry : with_embedding) {
    if (!entry.is_alone() || entry.side().shape != head->side().shape) continue;
    const Checkpoint both{.tensors = {entry.plain, {head->name(), entry.plain.tensor, entry.name()}},
                          .config = other.config};
    if (find_ties(both).stored_under.empty()) continue;
    head->pair_with(entry);
    return;
  }
}

/// For each entry without a partner that is a tied copy of one with a partner, that one's name.
std::map<std::string, std::string> tied_copies(const Checkpoint& model, std::span<const Entry> entries) {
  if (std::ranges::none_of(entries, &Entry::is_alone)) return {};
  std::map<std::string, std::string> paired_in_group;
  for (const Entry& entry : entries) {
    if (!entry.is_alone()) paired_in_group.emplace(entry.tie_group(), entry.name());
  }
  const Ties ties = find_ties(model);
  const bool may_tie = config_tie(model) != false;
  std::map<std::string, std::string> copies;
  const auto note_copy = [&](const std::string& name, const std::string& group) {
    if (const auto found = paired_in_group.find(group); found != paired_in_group.end()) copies[name] = found->second;
  };
  for (const auto& [alias, original] : ties.stored_under) {
    note_copy(alias, original);
    note_copy(original, alias);
  }
  for (const Entry& entry : entries) {
    if (may_tie && entry.is_alone()) note_copy(entry.name(), entry.tie_group());
  }
  return copies;
}

std::optional<TensorChange> compare_pair(const Entry& a, const Entry& b, ThreadPool& pool) {
  TensorChange change{a.name(), Change::shape, a.side(), b.side()};
  if (change.a->shape != change.b->shape) return change;
  change.values = within(fmt::format("tensor {:?}", a.name()),
                         [&] { return compare_tensors(a.plain.tensor, b.plain.tensor, pool); });
  change.status = change.a->dtype == change.b->dtype ? Change::changed : Change::dtype;
  if (change.status == Change::changed && change.values->equal()) return std::nullopt;
  return change;
}

}  // namespace

WeightsComparison compare_weights(const Checkpoint& a, const Checkpoint& b, ThreadPool& pool) {
  WeightsComparison result;
  std::vector<Entry> in_a = entries_of(a);
  std::vector<Entry> in_b = entries_of(b);
  pair_by(in_a, in_b, [](std::string_view name) { return name; });
  const std::string_view prefix = optional_prefix(a).empty() ? optional_prefix(b) : optional_prefix(a);
  if (pair_by(in_a, in_b,
              [&](std::string_view name) { return name.substr(name.starts_with(prefix) ? prefix.size() : 0); })) {
    result.notes.push_back(fmt::format("One side's tensor names lack the optional prefix {:?}.", prefix));
  }
  if (config_tie(a) != false && config_tie(b) != false) {
    pair_head_with_embedding(in_a, in_b, b);
    pair_head_with_embedding(in_b, in_a, a);
  }

  const auto copies_in_a = tied_copies(a, in_a);
  const auto copies_in_b = tied_copies(b, in_b);
  const auto add_lone = [&](const Entry& entry, Change status) {
    const bool is_in_a = status == Change::removed;
    const auto& copies = is_in_a ? copies_in_a : copies_in_b;
    if (const auto copy = copies.find(entry.name()); copy != copies.end()) {
      result.notes.push_back(
          fmt::format("Only {} stores {:?}, a tied copy of {:?}.", is_in_a ? 'A' : 'B', copy->first, copy->second));
      return;
    }
    TensorChange& change = result.changes.emplace_back(entry.name(), status);
    (is_in_a ? change.a : change.b) = entry.side();
  };

  std::uint64_t bytes = 0;
  for (const NamedTensor& stored : a.tensors) bytes += stored.tensor.bytes();
  Progress progress{"Comparing tensors", bytes, Progress::Unit::bytes};
  for (const Entry& entry : in_a) {
    if (entry.is_alone()) {
      add_lone(entry, Change::removed);
    } else if (std::optional<TensorChange> change = compare_pair(entry, *entry.partner, pool)) {
      result.changes.push_back(*std::move(change));
    } else {
      ++result.same;
    }
    progress.advance(stored_bytes(entry.stored_dtype, entry.plain.tensor.values()));
  }
  for (const Entry& entry : in_b) {
    if (entry.is_alone()) add_lone(entry, Change::added);
  }
  return result;
}

}  // namespace slipway

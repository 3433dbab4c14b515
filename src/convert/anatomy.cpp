#include "convert/anatomy.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/field.h"
#include "base/strings.h"
#include "model/ties.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// What transformers' language models call their token embedding and their head.
constexpr std::pair<std::string_view, std::string_view> usual_names[] = {
    {"embed_tokens.weight", "lm_head.weight"},
    {"wte.weight", "lm_head.weight"},
    {"word_embeddings.weight", "lm_head.weight"},
    {"embed_in.weight", "embed_out.weight"},
};

/// The one tensor whose name is `tail` or ends in it after a dot. Empty if there is none or there are several.
std::string only_tensor(const Checkpoint& checkpoint, std::string_view tail) {
  std::vector<std::string> found;
  const std::string ending = fmt::format(".{}", tail);
  for (const NamedTensor& named : checkpoint.tensors) {
    if (named.name == tail || named.name.ends_with(ending)) found.push_back(named.name);
  }
  return found.size() == 1 ? found.front() : "";
}

const Architecture* known_architecture(const Field& model_type) {
  try {
    return model_type ? &architecture_named(model_type.text()) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

template <typename Names>
std::string commonest_prefix(const Names& names) {
  std::map<std::string_view, std::size_t> counts{{"", 0}};
  for (const std::string_view name : names) ++counts[name.substr(0, name.find('.') + 1)];
  return std::string{std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first};
}

}  // namespace

Anatomy::Anatomy(const Checkpoint& checkpoint) {
  const Field config{checkpoint.origin + ": config.json", checkpoint.config};
  architecture_ = known_architecture(config["model_type"]);
  std::string_view usual_head;
  for (const auto& [embedding_name, head_name] : usual_names) {
    if (embedding.empty()) embedding = only_tensor(checkpoint, embedding_name);
    if (head.empty()) head = only_tensor(checkpoint, head_name);
    if (usual_head.empty() && !embedding.empty()) usual_head = head_name;
  }
  // A config may leave the key out when it is true, and then a file without a head shows it.
  tied = config_tie(checkpoint).value_or(true) ||
         (head.empty() && config["tie_word_embeddings"].flag(config["text_config"]["tie_word_embeddings"].flag(true)));

  if (tied && embedding.empty() && !head.empty() && architecture_ != nullptr) {
    const Naming& naming = architecture_->naming;
    embedding = fmt::format("{}{}.weight", naming.prefix,
                            std::ranges::find(naming.rules, Role::token_embedding, &TensorRule::role)->module);
  }
  if (tied && head.empty()) {
    const std::vector<Field> classes = config["architectures"].items();
    const std::string name = classes.empty() ? "" : classes.front().text();
    const bool generates = classes.empty() ? static_cast<bool>(config)
                                           : ends_with_any(name, {"CausalLM", "LMHeadModel", "ConditionalGeneration"});
    if (generates) head = usual_head;
    tied = generates || ends_with_any(name, {"MaskedLM", "PreTraining"});
  }
}

std::string Anatomy::rule_name(std::string_view name) const {
  take_prefix(name, architecture_->naming.prefix);
  return with_indexes_as(name, "{}");
}

const TensorRule* Anatomy::rule_of_weight(std::string_view name) const {
  constexpr std::string_view ending = ".weight";
  if (architecture_ == nullptr || !name.ends_with(ending)) return nullptr;
  name.remove_suffix(ending.size());
  const auto rules = architecture_->naming.rules;
  const auto rule = std::ranges::find(rules, rule_name(name), &TensorRule::module);
  return rule == rules.end() ? nullptr : &*rule;
}

std::optional<Layout> Anatomy::layout(std::string_view name) const {
  if (name == head) return Layout::linear;
  const TensorRule* rule = rule_of_weight(name);
  return rule == nullptr ? std::nullopt : std::optional{rule->layout};
}

std::optional<Role> Anatomy::role(std::string_view name) const {
  const TensorRule* rule = rule_of_weight(name);
  return rule == nullptr ? std::nullopt : std::optional{rule->role};
}

bool Anatomy::is_buffer(std::string_view name) const {
  return architecture_ != nullptr &&
         std::ranges::contains(architecture_->naming.buffers, rule_name(name), &BufferRule::name);
}

Tensor Anatomy::dequantized(const NamedTensor& named) const {
  if (info(named.tensor.dtype()).block_values == 1) return named.tensor;
  return layout(named.name) == Layout::conv1d ? transpose(named.tensor) : cast(named.tensor, DType::f32);
}

bool Anatomy::spell_out_tie(Checkpoint& checkpoint) const {
  if (!tied || embedding.empty() || head.empty()) return false;
  std::vector<NamedTensor>& tensors = checkpoint.tensors;
  const bool has_head = std::ranges::contains(tensors, head, &NamedTensor::name);
  if (has_head && std::ranges::contains(tensors, embedding, &NamedTensor::name)) return false;
  const NamedTensor stored = *std::ranges::find(tensors, has_head ? head : embedding, &NamedTensor::name);
  tensors.push_back({has_head ? embedding : head, stored.tensor, stored.name});
  return true;
}

bool Anatomy::is_tied_pair(const NamedTensor& named) const {
  return (named.name == head && named.same_as == embedding) || (named.name == embedding && named.same_as == head);
}

std::string PrefixChange::operator()(std::string_view name) const {
  if (name.starts_with(removed)) name.remove_prefix(removed.size());
  return std::ranges::contains(usual_names | std::views::values, name) ? std::string{name} : added + std::string{name};
}

PrefixChange find_prefix_change(std::span<const std::string> names, const Checkpoint& target) {
  std::set<std::string_view> known;
  for (const NamedTensor& named : target.tensors) known.insert(named.name);
  const auto matches = [&](const PrefixChange& change) {
    return std::ranges::count_if(names, [&](const std::string& name) { return known.contains(change(name)); });
  };
  const PrefixChange changes[] = {{}, {.removed = commonest_prefix(names)}, {.added = commonest_prefix(known)}};
  return *std::ranges::max_element(changes, {}, matches);
}

}  // namespace slipway

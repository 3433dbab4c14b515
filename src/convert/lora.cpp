#include "convert/lora.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/field.h"
#include "base/problems.h"
#include "convert/anatomy.h"
#include "convert/derivation.h"
#include "convert/lora_tensor.h"
#include "formats/tokenizer_files.h"
#include "model/config_edit.h"
#include "tensor/equality.h"
#include "tensor/transforms.h"
#include "tensor/weight_types.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

/// An adapter's files are those that it was trained with, so no file of the base may overrule them.
void adopt_side_files(SideFiles& files, const Adapter& adapter) {
  const auto settings = adapter.files.find("tokenizer_config.json");
  const bool has_settings = settings != adapter.files.end();
  const bool brings_tokenizer = has_settings && has_tokenizer(adapter.files);
  const bool has_template =
      std::ranges::any_of(adapter.files | std::views::keys, is_template_file) ||
      (has_settings && Field::parse(settings->second->name(), read_all(*settings->second))["chat_template"]);
  std::erase_if(files, [&](const auto& file) {
    return (brings_tokenizer && is_tokenizer_file(file.first)) || (has_template && is_template_file(file.first));
  });
  for (const auto& [name, file] : adapter.files) files.insert_or_assign(name, file);
}

class Merger {
 public:
  Merger(Checkpoint base, const Adapter& adapter)
      : model_{std::move(base)}, adapter_{adapter}, anatomy_{model_}, implied_{anatomy_.spell_out_tie(model_)} {
    for (NamedTensor& named : model_.tensors) tensors_.emplace(named.name, &named);
  }

  Checkpoint merge() && {
    find_targets();
    settle_head_tie();
    share_along_ties();
    for (const auto& [name, update] : updates_) apply(update, *tensors_.at(name));
    check_vocabulary();
    raise_problems();
    const bool untied = break_ties();
    raise_problems();

    if (implied_ && !untied) model_.tensors.pop_back();
    if (untied) restore_prefix();
    if (vocabulary_size_) set_config_size(model_, "vocab_size", *vocabulary_size_);
    adopt_side_files(model_.files, adapter_);
    add_provenance(model_, adapter_.dropped, adapter_.inert_globals, adapter_.inputs);
    return std::move(model_);
  }

 private:
  void raise_problems() const {
    problems_.raise(fmt::format("{}: does not fit the base model {}; check that it was trained on this one",
                                adapter_.origin, model_.origin));
  }

  NamedTensor* find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : found->second;
  }

  void find_targets() {
    std::vector<std::string> names;
    names.reserve(adapter_.updates.size());
    for (const auto& [name, update] : adapter_.updates) names.push_back(name);
    rename_ = find_prefix_change(names, model_);
    for (const auto& [name, update] : adapter_.updates) {
      const std::string target = rename_(name);
      const bool matches = tensors_.contains(target) && updates_.emplace(target, update).second;
      for (const std::string& key : update.keys) {
        if (matches) model_.consumed.push_back({key, "merged", "into " + target});
        if (!matches) problems_.add("matching no tensor of the base", "{:?}", key);
      }
    }
  }

  /// Makes `same_as` say whether transformers gave the head and the embedding one weight while the adapter trained.
  void settle_head_tie() {
    NamedTensor* embedding = find(anatomy_.embedding);
    NamedTensor* head = find(anatomy_.head);
    if (embedding == nullptr || !(updates_.contains(anatomy_.embedding) || updates_.contains(anatomy_.head))) return;
    if (head == nullptr) {
      const TensorUpdate& update = updates_.at(embedding->name);
      if (anatomy_.tied && (update.low_rank || update.own_copy)) {
        problems_.add("tied to a head whose name is not known", "{:?}", embedding->name);
      }
      return;
    }
    const auto [earlier, later] = std::minmax(embedding, head);
    if (!anatomy_.tied) {
      if (later->same_as == earlier->name) later->same_as.clear();
    } else if (later->same_as.empty() && same_values(earlier->tensor, later->tensor)) {
      later->same_as = earlier->name;
    }
  }

  /// A low-rank update belongs to one module. A weight that was resized or trained in place is that of every module
  /// tied to it, and so are the embedding's trainable tokens.
  void share_along_ties() {
    std::map<std::string, std::vector<std::string>> groups;
    for (const NamedTensor& named : model_.tensors) {
      groups[named.same_as.empty() ? named.name : named.same_as].push_back(named.name);
    }
    for (const auto& [first, names] : groups) {
      TensorUpdate shared;
      for (const std::string& name : names) {
        const auto own = updates_.find(name);
        if (own == updates_.end()) continue;
        if (!shared.replacement && !own->second.own_copy) shared.replacement = own->second.replacement;
        if (name == anatomy_.embedding) shared.rows = own->second.rows;
      }
      if (!shared.replacement && !shared.rows) continue;
      for (const std::string& name : names) {
        TensorUpdate& update = updates_[name];
        if (!update.replacement) update.replacement = shared.replacement;
        if (!update.rows && !update.own_copy) update.rows = shared.rows;
      }
    }
  }

  /// The tensors whose first dimension is the vocabulary. Some may be absent.
  std::vector<std::string> vocabulary_tensors() const {
    const std::string_view head = anatomy_.head;
    return {anatomy_.embedding, anatomy_.head, fmt::format("{}.bias", head.substr(0, head.rfind('.')))};
  }

  bool fits(const std::string& name, const Shape& given, const Shape& wanted) {
    if (given != wanted) {
      problems_.add("wrong shape", "{:?} is {} in the adapter but {} in the base", name, format_shape(given),
                    format_shape(wanted));
    }
    return given == wanted;
  }

  bool is_transposed(const std::string& name, const Shape& shape, const LowRankUpdate& update) const {
    if (update.embedding) return true;
    if (const auto layout = anatomy_.layout(name)) return layout == Layout::conv1d;
    if (update.up.rows() == update.down.columns()) return adapter_.fan_in_fan_out;
    return shape == Shape{update.down.columns(), update.up.rows()};
  }

  Tensor replaced(const std::string& name, const Tensor& base, const Tensor& replacement) {
    Shape wanted = base.shape();
    if (std::ranges::contains(vocabulary_tensors(), name) && !wanted.empty() && !replacement.shape().empty() &&
        wanted.front() != replacement.shape().front()) {
      wanted.front() = replacement.shape().front();
      vocabulary_size_ = wanted.front();
    }
    if (holds_weights(base.dtype()) ? !holds_weights(replacement.dtype()) : replacement.dtype() != base.dtype()) {
      problems_.add("wrong type", "{:?} is {} in the adapter but {} in the base", name, replacement.dtype(),
                    base.dtype());
      return base;
    }
    return fits(name, replacement.shape(), wanted) ? replacement : base;
  }

  void apply(const TensorUpdate& update, NamedTensor& named) {
    const std::string& name = named.name;
    Tensor values = anatomy_.dequantized(named).unrounded();
    if (update.replacement) values = replaced(name, values, *update.replacement);
    if (!holds_weights(values.dtype())) {
      if (update.rows || update.low_rank || update.bias) {
        problems_.add("quantized, or not weights (use the unquantized base)", "{:?} is {}", name, values.dtype());
      }
      named.tensor = values;
      return;
    }
    const Shape shape = values.shape();
    if (update.rows && fits(name, {values.rows(), update.rows->values.columns()}, shape)) {
      if (const std::size_t last = std::ranges::max(update.rows->rows); last >= values.rows()) {
        problems_.add("trained tokens out of range", "{} in {:?}, which has {} rows", last, name, values.rows());
      }
      values = with_rows(values, *update.rows);
    }
    if (update.low_rank) {
      const bool transposed = is_transposed(name, shape, *update.low_rank);
      Shape product{update.low_rank->up.rows(), update.low_rank->down.columns()};
      if (transposed) std::ranges::reverse(product);
      if (fits(name, product, shape)) values = with_low_rank(values, *update.low_rank, transposed, cache_);
    }
    if (update.bias && fits(name, update.bias->values.shape(), shape)) values = with_bias(values, *update.bias);
    named.tensor = rounded_like(values, named.tensor);
  }

  void check_vocabulary() {
    if (!vocabulary_size_) return;
    for (const std::string& name : vocabulary_tensors()) {
      const NamedTensor* named = find(name);
      if (named == nullptr || named->tensor.shape().empty() || named->tensor.shape().front() == vocabulary_size_)
        continue;
      problems_.add("not saved at the new size of the vocabulary", "{:?} is {}, but there are {} tokens", name,
                    format_shape(named->tensor.shape()), *vocabulary_size_);
    }
  }

  /// Unties tensors that now differ, and returns whether the head is among them.
  bool break_ties() {
    bool untied = false;
    for (NamedTensor& named : model_.tensors) {
      const NamedTensor* twin = named.same_as.empty() ? nullptr : find(named.same_as);
      if (twin == nullptr || !(updates_.contains(named.name) || updates_.contains(twin->name))) continue;
      if (same_values(named.tensor, twin->tensor)) continue;
      if (anatomy_.is_tied_pair(named)) {
        set_config_flag(model_, "tie_word_embeddings", false);
        untied = true;
      } else {
        problems_.add("tied in the base, for good, but changed apart", "{:?} and {:?}", twin->name, named.name);
      }
      named.same_as.clear();
    }
    return untied;
  }

  /// transformers takes a file of names without the prefix for a model without a head.
  void restore_prefix() {
    const PrefixChange restore{.added = rename_.removed};
    for (NamedTensor& named : model_.tensors) {
      named.name = restore(named.name);
      if (!named.same_as.empty()) named.same_as = restore(named.same_as);
    }
  }

  Checkpoint model_;
  const Adapter& adapter_;
  Anatomy anatomy_;
  bool implied_;  ///< The last tensor is the side of a tie that the base does not store.
  std::map<std::string, NamedTensor*> tensors_;
  PrefixChange rename_;
  std::map<std::string, TensorUpdate> updates_;  ///< By the base's names.
  std::optional<std::size_t> vocabulary_size_;   ///< If it has changed.
  std::shared_ptr<FactorCache> cache_ = make_factor_cache();
  Problems problems_;
};

}  // namespace

Checkpoint merge_lora(Checkpoint base, const Adapter& adapter) { return Merger{std::move(base), adapter}.merge(); }

}  // namespace slipway

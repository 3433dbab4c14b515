#include "formats/torch/state_dict.h"

#include <algorithm>
#include <map>

#include "base/error_context.h"
#include "base/quoting.h"
#include "formats/torch/census.h"
#include "formats/torch/view.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

using Type = PickleValue::Type;

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_name_bytes = 1024;
constexpr std::size_t max_names = 200'000;
// Shared containers are walked once for each path to them, and paths can multiply.
constexpr std::size_t max_search_steps = 20'000'000;
// Views may repeat a storage, as layers that share their weights do, but a small file must not ask for endless work.
constexpr std::uint64_t max_storage_repeats = 64;

/// Keys that trainers put the weights under, in order of preference.
constexpr std::string_view wrapper_keys[] = {"state_dict", "model_state_dict", "model_state", "module", "model"};
constexpr std::string_view training_prefixes[] = {"optimizer", "lr_scheduler", "scheduler",
                                                  "scaler",    "rng",          "callbacks"};

/// A whole torch.nn.Module, which torch.save pickles as its attributes.
bool is_module(const PickleValue& value) { return value.state != nullptr && (*value.state)["_modules"].is(Type::dict); }

bool is_training_state(std::string_view name, const PickleValue& value) {
  return value["param_groups"].is(Type::sequence) ||
         (!name.contains('.') &&
          std::ranges::any_of(training_prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }));
}

class StateDictReader {
 public:
  explicit StateDictReader(const TorchArchive& archive) : archive_{archive}, census_{archive.root()} {}

  Checkpoint read(const PickleValue* weights) && {
    if (weights == nullptr) {
      weights = &archive_.root();
      for (std::size_t depth = 0; depth < max_depth && unwrap(weights);) ++depth;
    }
    if (is_pickled_tensor(*weights)) {
      throw Error{Kind::bad_input, "holds one tensor with no name; save a dict from names to tensors"};
    }
    result_.tensors.reserve(std::min(archive_.pickle().persistent_ids.size(), max_names));
    if (weights->is(Type::dict) || is_module(*weights)) add("", *weights);
    // What an empty state dict means is for the caller to say.
    if (result_.tensors.empty() && !(weights->is(Type::dict) && weights->items.empty())) refuse(*weights);
    for (std::string& path : census_.paths(taken_)) {
      result_.consumed.push_back({std::move(path), "dropped", "is outside the model's state dict"});
    }
    return std::move(result_);
  }

 private:
  bool unwrap(const PickleValue*& weights) const {
    for (const std::string_view key : wrapper_keys) {
      const PickleValue& inner = (*weights)[key];
      if ((inner.is(Type::dict) || is_module(inner)) && census_.holds_tensors(inner)) {
        weights = &inner;
        return true;
      }
    }
    return false;
  }

  [[noreturn]] void refuse(const PickleValue& weights) const {
    const std::vector<std::string> globals = inert_globals_of(archive_);
    throw Error{Kind::bad_input, "holds {}, not a model's weights{}; give the file with the model's state dict",
                is_training_state("", weights) ? "an optimizer's state" : weights.description(),
                globals.empty() ? "" : fmt::format(" (it names {}, and nothing was run)", format_list(globals))};
  }

  void add(const std::string& name, const PickleValue& value) {
    if (is_pickled_tensor(value)) {
      within(fmt::format("tensor {:?}", name), [&] { add_tensor(name, value); });
      return;
    }
    if (std::ranges::contains(ancestors_, &value)) return;
    spend(1 + value.items.size() + (value.state == nullptr ? 0 : value.state->items.size()));
    if (name.ends_with("_extra_state") || (!is_module(value) && is_training_state(name, value))) return;
    ancestors_.push_back(&value);
    if (is_module(value)) {
      add_module(name, *value.state);
    } else if (value.is(Type::dict)) {
      add_entries(name, value, {});
    } else if (value.is(Type::sequence)) {
      for (std::size_t i = 0; i < value.items.size(); ++i) {
        if (census_.holds_tensors(*value.items[i])) add(tensor_name(name, std::to_string(i)), *value.items[i]);
      }
    } else {
      throw Error{Kind::bad_input,
                  "{:?} is {} with tensors inside, and only running its code could tell their use; "
                  "save plain tensors",
                  name, value.description()};
    }
    ancestors_.pop_back();
  }

  /// In the order of Module.state_dict().
  void add_module(const std::string& name, const PickleValue& attributes) {
    add_entries(name, attributes["_parameters"], {});
    add_entries(name, attributes["_buffers"], attributes["_non_persistent_buffers_set"].items);
    add_entries(name, attributes["_modules"], {});
  }

  void add_entries(const std::string& prefix, const PickleValue& dict, std::span<const PickleValue* const> skipped) {
    if (!dict.is(Type::dict)) return;
    for (std::size_t i = 0; i < dict.items.size(); i += 2) {
      const PickleValue& key = *dict.items[i];
      const PickleValue& value = *dict.items[i + 1];
      spend(1 + skipped.size());
      if (std::ranges::contains(skipped, key.text, &PickleValue::text)) continue;
      if (census_.holds_tensors(value)) {
        add(tensor_name(prefix, key_name(key)), value);
      } else if (&dict == ancestors_.front() && result_.consumed.size() < max_names) {
        result_.consumed.push_back({one_line(key_name(key)), "dropped", "is not a tensor but " + value.description()});
      }
    }
  }

  void add_tensor(const std::string& name, const PickleValue& value) {
    spend(1);
    if (!names_.insert(name).second) throw Error{Kind::bad_input, "is in the state dict twice"};
    taken_.insert(&value);
    const TorchView view = read_view(archive_, value);
    NamedTensor named{name, view_tensor(archive_, view)};
    take_room(named.tensor.bytes());
    if (named.tensor.values() > 0) {
      const auto [first, is_new] = first_places_.try_emplace(view, result_.tensors.size());
      if (!is_new) named.same_as = result_.tensors[first->second].name;
    }
    result_.tensors.push_back(std::move(named));
  }

  void take_room(std::uint64_t bytes) {
    const std::uint64_t file_bytes = archive_.file()->size();
    tensor_bytes_ += bytes;
    if (tensor_bytes_ <= max_expanded_bytes + max_storage_repeats * file_bytes) return;
    throw Error{Kind::bad_input, "with it the views in a file of {} expand to {}; save the tensors that they repeat",
                format_bytes(file_bytes), format_bytes(tensor_bytes_)};
  }

  void spend(std::size_t steps) {
    steps_ += steps;
    if (steps_ > max_search_steps || ancestors_.size() > max_depth || names_.size() > max_names) {
      throw Error{Kind::bad_input, "its weights are too many or too deeply nested; save flat state dicts, in shards"};
    }
  }

  const TorchArchive& archive_;
  TensorCensus census_;
  Checkpoint result_;
  std::vector<const PickleValue*> ancestors_;
  std::unordered_set<const PickleValue*> taken_;
  std::unordered_set<std::string> names_;
  std::map<TorchView, std::size_t> first_places_;
  std::size_t steps_ = 0;
  std::uint64_t tensor_bytes_ = 0;
};

}  // namespace

std::string tensor_name(const std::string& prefix, const std::string& key) {
  if (key.empty() || tokenizer::find_invalid_utf8(key) || prefix.size() + key.size() > max_name_bytes) {
    throw Error{Kind::bad_input, "the key {:.100?} cannot name a tensor: a name must be UTF-8 text of 1 to {} bytes",
                key, max_name_bytes};
  }
  return prefix.empty() ? key : prefix + '.' + key;
}

Checkpoint read_state_dict(const TorchArchive& archive, const PickleValue* weights) {
  Checkpoint checkpoint = StateDictReader{archive}.read(weights);
  checkpoint.origin = archive.file()->name();
  checkpoint.format = "torch";
  checkpoint.inert_globals = inert_globals_of(archive);
  return checkpoint;
}

}  // namespace slipway

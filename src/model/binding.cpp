#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "model/naming.h"
#include "tensor/equality.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// Hands out tensors by name, and gathers every problem so that the user sees them at once.
class Binder {
 public:
  Binder(ModelSpec spec, const Naming& naming, std::span<const NamedTensor> tensors)
      : model_{std::move(spec)}, naming_{naming}, tensors_{tensors} {
    for (const auto& [name, tensor, same_as] : tensors) {
      unclaimed_.emplace(bare(name), model_.uses.size());
      model_.uses.push_back({name});
    }
  }

  Model bind() && {
    if (model_.spec.tied_head && model_.spec.head_bias) untie_head();
    if (model_.spec.tied_head) settle_tied_head();
    for (const ExpectedTensor& expected : expected_tensors(model_.spec, naming_)) claim(expected);
    for (const BufferRule& buffer : naming_.buffers) {
      for (std::size_t layer = 0; layer < model_.spec.layers; ++layer) {
        set_aside(fmt::format(fmt::runtime(buffer.name), layer), buffer.reason);
      }
    }
    report_problems();
    return std::move(model_);
  }

 private:
  std::string bare(std::string_view name) const {
    return std::string{name.substr(name.starts_with(naming_.prefix) ? naming_.prefix.size() : 0)};
  }

  std::string weight_name(Role role) const {
    return fmt::format("{}.weight", std::ranges::find(naming_.rules, role, &TensorRule::role)->module);
  }

  void set_aside(const std::string& name, std::string_view reason) {
    if (const auto found = unclaimed_.extract(name)) model_.uses[found.mapped()].why_unused = reason;
  }

  /// A head with a bias is a module of its own, even where its matrix is the embedding.
  void untie_head() {
    const std::string names[] = {weight_name(Role::token_embedding), weight_name(Role::output_head)};
    for (const std::size_t side : {0, 1}) {
      if (unclaimed_.contains(names[side])) unclaimed_.try_emplace(names[1 - side], unclaimed_.at(names[side]));
    }
    model_.spec.tied_head = false;
  }

  /// A file may hold a tied matrix under either of its names, or under both.
  void settle_tied_head() {
    const std::string head_name = weight_name(Role::output_head);
    const auto head = unclaimed_.find(head_name);
    if (head == unclaimed_.end()) return;
    const std::size_t head_index = head->second;
    const auto [embedding, only_head] = unclaimed_.emplace(weight_name(Role::token_embedding), head_index);
    if (only_head) {
      unclaimed_.erase(head_name);
    } else if (same_values(tensors_[head_index].tensor, tensors_[embedding->second].tensor)) {
      set_aside(head_name, "a copy of the token embedding, to which it is tied");
    } else {
      model_.spec.tied_head = false;
    }
  }

  void claim(const ExpectedTensor& expected) {
    const auto found = unclaimed_.extract(bare(expected.name));
    if (!found) {
      missing_.push_back(expected.name);
      return;
    }
    const auto& [name, stored, same_as] = tensors_[found.mapped()];
    if (auto& slot = model_.uses[found.mapped()].slot; !slot) slot = expected.slots.front();

    Shape shape = slot_shape(model_.spec, expected.slots.front());
    for (const Slot& slot : std::span{expected.slots}.subspan(1)) shape[0] += slot_shape(model_.spec, slot)[0];
    const bool transposed = expected.layout == Layout::conv1d && info(stored.dtype()).block_values == 1;
    if (transposed) std::ranges::reverse(shape);

    if (stored.shape() != shape) {
      misshapen_.push_back(fmt::format("{} is {}, not {}", name, format_shape(stored.shape()), format_shape(shape)));
    } else if (info(stored.dtype()).decode == nullptr) {
      mistyped_.push_back(fmt::format("{} is {}", name, stored.dtype()));
    } else {
      fill(expected.slots, transposed ? transpose(stored) : stored);
    }
  }

  void fill(std::span<const Slot> slots, const Tensor& joined) {
    std::size_t first = 0;
    for (const Slot& slot : slots) {
      const std::size_t count = slot_shape(model_.spec, slot)[0];
      const Tensor part = from_conventions(naming_.conventions, model_.spec, slot,
                                           slots.size() == 1 ? joined : slice(joined, first, count));
      first += count;
      if (!slot.bias) {
        model_.parameters.emplace(std::pair{slot.role, slot.layer}, Parameters{part});
      } else if (const auto owner = model_.parameters.find({slot.role, slot.layer}); owner != model_.parameters.end()) {
        owner->second.bias = part;
      }
    }
  }

  void report_problems() const {
    std::vector<std::string> unknown;
    for (const TensorUse& use : model_.uses) {
      if (!use.slot && use.why_unused.empty()) unknown.push_back(fmt::format("{:?}", use.name));
    }
    std::string problems;
    const auto add = [&](std::string_view kind, std::span<const std::string> items) {
      if (!items.empty()) problems += fmt::format("\n  {}: {}", kind, format_list(items));
    };
    add("missing", missing_);
    add("wrong shape", misshapen_);
    add("unsupported type", mistyped_);
    add("no role", unknown);
    if (problems.empty()) return;
    throw Error{Kind::bad_input,
                "the tensors do not fit the {} model that the config describes; check that the weights are complete "
                "and belong to this config{}",
                model_.spec.architecture, problems};
  }

  Model model_;
  Naming naming_;
  std::span<const NamedTensor> tensors_;
  std::unordered_map<std::string, std::size_t> unclaimed_;  ///< Indices into tensors_, by name without the prefix.
  std::vector<std::string> missing_;
  std::vector<std::string> misshapen_;
  std::vector<std::string> mistyped_;
};

}  // namespace

Model bind_tensors(ModelSpec spec, const Naming& naming, std::span<const NamedTensor> tensors) {
  return Binder{std::move(spec), naming, tensors}.bind();
}

}  // namespace slipway

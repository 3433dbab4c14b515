#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/architecture.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// What names and a config tell of a checkpoint's tensors, whether or not its architecture is known.
class Anatomy {
 public:
  explicit Anatomy(const Checkpoint& checkpoint);

  bool is_known() const { return architecture_ != nullptr; }

  /// How the architecture lays out a weight, if it is known.
  std::optional<Layout> layout(std::string_view name) const;

  /// The role of a weight, or its first if it is fused, if that is known.
  std::optional<Role> role(std::string_view name) const;

  /// Whether the model is known to do without this tensor.
  bool is_buffer(std::string_view name) const;

  /// The tensor itself or, if it is quantized, its f32 values in the layout that other files have.
  Tensor dequantized(const NamedTensor& named) const;

  /// If `checkpoint` holds a tied pair under one name, appends the other, marked `same_as`, and returns true.
  bool spell_out_tie(Checkpoint& checkpoint) const;

  /// Whether `named` is the head or the embedding, marked as being the other.
  bool is_tied_pair(const NamedTensor& named) const;

  /// Each is empty if it cannot be told. One of a tied pair need not be stored.
  std::string embedding;
  std::string head;
  bool tied = false;  ///< By the config. Stored copies may differ all the same.

 private:
  std::string rule_name(std::string_view name) const;
  const TensorRule* rule_of_weight(std::string_view name) const;

  const Architecture* architecture_ = nullptr;
};

/// A model saved with its head has a prefix such as "model." on all other names, and one saved without has none. This
/// turns names of one kind into the other.
struct PrefixChange {
  std::string removed;
  std::string added;

  std::string operator()(std::string_view name) const;
};

/// The change under which most of `names` are those of `target`.
PrefixChange find_prefix_change(std::span<const std::string> names, const Checkpoint& target);

}  // namespace slipway

#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "formats/torch/pickle.h"

namespace slipway {

/// Every tensor that can be reached from a value. Visits each value once, however they are shared or nested.
class TensorCensus {
 public:
  explicit TensorCensus(const PickleValue& root);

  /// True of a tensor, and of anything that has one somewhere inside.
  bool holds_tensors(const PickleValue& value) const { return holders_.contains(&value); }

  /// A shortest path to each tensor that is not `excluded`, such as "optimizer.state.0.exp_avg".
  std::vector<std::string> paths(const std::unordered_set<const PickleValue*>& excluded) const;

 private:
  struct Visit {
    const PickleValue* value;
    std::uint32_t parent;
    std::uint32_t item;  ///< Its place among the parent's items, or beyond them.
  };

  std::string path(std::size_t visit) const;

  std::vector<Visit> visits_;
  std::unordered_set<const PickleValue*> holders_;
};

/// A dict's key as part of a tensor's name. Empty unless it is a string or a whole number.
std::string key_name(const PickleValue& key);

}  // namespace slipway

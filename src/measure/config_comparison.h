#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "measure/change.h"

namespace slipway {

struct ConfigChange {
  std::string key;  ///< Nested keys are joined by dots.
  Change status = Change::changed;
  bool noise = false;  ///< It says where or by what the model was saved, and nothing about the model.

  /// Null on a side that lacks the key, and both are null for a table.
  std::shared_ptr<const Json> a;
  std::shared_ptr<const Json> b;

  /// For a table, which is a big map or list of like values: its changes in one line, and each of them.
  std::string summary;
  std::vector<ConfigChange> entries;
};

/// The keys that differ between two objects, in A's order and then B's. The order of keys is no difference, nor is
/// `torch_dtype` against `dtype`, 1 against 1.0, or the order of a list that PEFT saves from a set.
std::vector<ConfigChange> compare_configs(const Json& a, const Json& b);

/// A value as JSON, cut short and safe for a terminal.
std::string brief_value(const Json& value);

}  // namespace slipway

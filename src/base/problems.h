#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace slipway {

/// Gathers what is wrong with an input, so that the user sees all of it at once.
class Problems {
 public:
  template <typename... Args>
  void add(std::string_view kind, fmt::format_string<Args...> item, Args&&... args) {
    items_[std::string{kind}].push_back(fmt::format(item, std::forward<Args>(args)...));
  }

  /// If there are any, throws bad_input with `summary` and then a line for each kind.
  void raise(std::string summary) const {
    if (items_.empty()) return;
    for (const auto& [kind, items] : items_) summary += fmt::format("\n  {}: {}", kind, format_list(items, 20));
    throw Error{Kind::bad_input, "{}", summary};
  }

 private:
  std::map<std::string, std::vector<std::string>> items_;
};

}  // namespace slipway

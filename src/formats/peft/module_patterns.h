#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/field.h"

struct pcre2_real_code_8;

namespace slipway {

/// PEFT's `rank_pattern` or `alpha_pattern`: values by regular expressions over module names.
class ModulePatterns {
 public:
  /// Throws bad_input if `map` is neither absent nor an object whose keys are valid expressions.
  explicit ModulePatterns(const Field& map);

  /// The value of the first expression that matches all of `module`, or all of it after one of its dots.
  std::optional<Field> find(std::string_view module) const;

 private:
  struct Entry {
    Field value;
    std::shared_ptr<pcre2_real_code_8> code;
  };

  std::vector<Entry> entries_;
};

}  // namespace slipway

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/definition.h"

struct pcre2_real_code_8;

namespace slipway::tokenizer {

/// Byte offsets in a text.
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
  std::string_view of(std::string_view text) const { return text.substr(begin, size()); }
};

/// A pattern written for Oniguruma, run by PCRE2. Safe to use from many threads.
class Regex {
 public:
  /// Throws bad_input if the pattern is malformed, or uses something that the two libraries read differently.
  explicit Regex(const Pattern& pattern);

  /// The matches, from left to right, in valid UTF-8. Throws bad_input if the pattern backtracks without end.
  std::vector<Range> find_all(std::string_view text) const;

 private:
  std::string source_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace slipway::tokenizer

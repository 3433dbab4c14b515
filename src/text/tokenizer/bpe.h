#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

/// Byte-pair encoding of one word, in O(n log n). Safe to use from many threads.
class Bpe {
 public:
  /// `definition` must outlive it. `merges` stand in for the definition's own.
  Bpe(const Definition& definition, std::span<const Merge> merges);

  /// Appends the word's tokens. In a `literal` word no merge makes a special token.
  void encode(std::string_view word, bool literal, std::vector<Token>& tokens) const;

  bool is_special(Token token) const { return special_[token]; }

 private:
  struct Rule {
    Token right;
    std::uint32_t rank;
    Token result;

    auto operator<=>(const Rule&) const = default;
  };

  const Rule* find_rule(Token left, Token right) const;
  void append_characters(std::string_view word, std::vector<Token>& tokens) const;
  /// Merges in place, and returns how many symbols are left.
  std::size_t merge(std::span<Token> symbols, bool literal) const;

  const Definition* definition_;
  std::vector<Rule> rules_;                ///< In order of left token, then right token, then rank.
  std::vector<std::uint32_t> first_rule_;  ///< By left token, with one more for the end.
  std::array<std::optional<Token>, 256> fallback_tokens_{};
  std::vector<bool> special_;
};

}  // namespace slipway::tokenizer

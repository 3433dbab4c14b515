#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/string_list.h"
#include "text/token.h"

namespace slipway::tokenizer {

/// Ids stay below this, so that tables indexed by id stay small. The largest real vocabularies have about 260,000.
inline constexpr std::size_t max_tokens = 1 << 21;

/// Spellings by id, and ids by spelling. An unused id has an empty spelling.
class TokenTable {
 public:
  /// Throws bad_input beyond max_tokens.
  explicit TokenTable(StringList spellings = {});

  /// One more than the highest id.
  std::size_t size() const { return spellings_.size(); }
  /// How many ids are in use.
  std::size_t count() const { return count_; }

  std::string_view operator[](std::size_t id) const { return spellings_[id]; }
  const StringList& spellings() const { return spellings_; }
  std::optional<Token> find(std::string_view spelling) const;

  /// An id whose spelling a lower id has too, which is the one that find() gives.
  std::optional<Token> repeated() const { return repeated_; }

  /// `id` must be unused, or beyond size(). Throws bad_input beyond max_tokens.
  void add(Token id, std::string_view spelling);

  bool operator==(const TokenTable& other) const { return spellings_ == other.spellings_; }

 private:
  void build_index();
  void index(Token id);
  /// The slot that has this spelling, or else the vacant one where it belongs.
  std::size_t slot_of(std::string_view spelling, std::size_t hash) const;

  StringList spellings_;
  /// Zero, or an id in the low bits and part of its hash above, so that a search seldom reads a wrong spelling.
  std::vector<std::uint32_t> slots_;
  std::size_t count_ = 0;
  std::optional<Token> repeated_;
};

}  // namespace slipway::tokenizer

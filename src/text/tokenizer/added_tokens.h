#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer/definition.h"
#include "text/tokenizer/traced_text.h"

namespace slipway::tokenizer {

/// An added token, or else a stretch of ordinary text, which is never empty.
struct Segment {
  Range range;
  std::optional<Token> token;
};

/// Finds added tokens in a text: the leftmost first, and there the longest.
class AddedTokenFinder {
 public:
  /// Throws bad_input if the spelling is so long that searching could be slow, or if all together are too long.
  void add(std::string_view spelling, const AddedToken& token);

  /// A special token is not found where its spelling touches literal text.
  std::vector<Segment> cut(const TracedText& text) const;

 private:
  struct Match {
    Range range;
    const AddedToken* token = nullptr;
  };

  Match longest_at(const TracedText& text, std::size_t begin) const;

  // A trie of the spellings' bytes, whose root is node 0.
  std::vector<std::optional<AddedToken>> nodes_{1};
  std::unordered_map<std::uint64_t, std::size_t> edges_;
  std::array<bool, 256> first_bytes_{};
};

}  // namespace slipway::tokenizer

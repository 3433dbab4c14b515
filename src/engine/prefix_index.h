#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text/token.h"

namespace slipway {

/// Finds KV blocks by the text that they were computed from. It is a tree in which a block's parent is the block before
/// it, and it compares the tokens themselves, so no two texts can be mistaken for each other.
class PrefixIndex {
 public:
  struct Match {
    std::uint32_t block;
    std::size_t tokens;  ///< How many of the block's first tokens are the ones asked for; at least one.
  };

  /// The parent of a sequence's first block. LongRoPE gives the same text other keys in a long sequence.
  static std::uint32_t root(bool long_sequence) { return long_sequence ? UINT32_MAX : UINT32_MAX - 1; }

  bool contains(std::uint32_t block) const { return places_.contains(block); }

  /// The child of `parent` that begins with the most of `tokens`.
  std::optional<Match> closest(std::uint32_t parent, std::span<const Token> tokens) const;

  /// No child of `parent` may have these tokens already.
  void add(std::uint32_t parent, std::span<const Token> tokens, std::uint32_t block);

  /// The block must have no children. Nothing happens if it is not in the index.
  void remove(std::uint32_t block);

 private:
  using Key = std::pair<std::uint32_t, std::vector<Token>>;
  using Blocks = std::map<Key, std::uint32_t>;

  Blocks blocks_;
  std::unordered_map<std::uint32_t, Blocks::iterator> places_;
};

}  // namespace slipway

#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

/// WordPiece encoding of one word: the longest token that starts it, then the longest that goes on, and so on. Safe to
/// use from many threads.
class WordPieceEncoder {
 public:
  /// `definition` must outlive it, and have a substitute.
  WordPieceEncoder(const Definition& definition, WordPiece settings);

  /// Appends the word's tokens, or the substitute if any part has none. No token of a `literal` word is special.
  void encode(std::string_view word, bool literal, std::vector<Token>& tokens) const;

 private:
  bool is_special(Token token) const;
  bool append_pieces(std::string_view word, bool literal, std::vector<Token>& tokens) const;

  const Definition* definition_;
  WordPiece settings_;
  std::size_t longest_token_bytes_ = 0;
};

}  // namespace slipway::tokenizer

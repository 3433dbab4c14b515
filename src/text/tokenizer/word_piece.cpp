#include "text/tokenizer/word_piece.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {

WordPieceEncoder::WordPieceEncoder(const Definition& definition, WordPiece settings)
    : definition_{&definition}, settings_{std::move(settings)} {
  for (const std::string_view spelling : definition.tokens.spellings().items()) {
    longest_token_bytes_ = std::max(longest_token_bytes_, spelling.size());
  }
  if (const std::size_t longest = std::max(longest_token_bytes_, settings_.prefix.size());
      longest > max_merged_token_bytes) {
    throw Error{Kind::bad_input, "a WordPiece token or prefix has {} bytes, and the limit is {}", longest,
                max_merged_token_bytes};
  }
}

void WordPieceEncoder::encode(std::string_view word, bool literal, std::vector<Token>& tokens) const {
  const std::size_t before = tokens.size();
  const std::size_t characters = word.size() - std::ranges::count_if(word, continues_character);
  if (characters <= settings_.max_word_characters && append_pieces(word, literal, tokens)) return;
  tokens.resize(before);
  tokens.push_back(definition_->substitute.value());
}

bool WordPieceEncoder::is_special(Token token) const {
  const auto added = std::ranges::lower_bound(definition_->added, token, {}, &AddedToken::id);
  return added != definition_->added.end() && added->id == token && added->special;
}

bool WordPieceEncoder::append_pieces(std::string_view word, bool literal, std::vector<Token>& tokens) const {
  std::string spelling;
  for (std::string_view prefix; !word.empty(); prefix = settings_.prefix) {
    spelling.assign(prefix).append(word.substr(0, longest_token_bytes_));
    for (;; spelling.pop_back()) {
      if (spelling.size() == prefix.size()) return false;
      // Part of a character matches nothing, since every spelling is UTF-8.
      const std::optional<Token> token = definition_->tokens.find(spelling);
      if (!token || (literal && is_special(*token))) continue;
      tokens.push_back(*token);
      break;
    }
    word.remove_prefix(spelling.size() - prefix.size());
  }
  return true;
}

}  // namespace slipway::tokenizer

#include "chat/token_text.h"

#include <algorithm>

#include "chat/utf8_decoder.h"

namespace slipway {

std::string prompt_text(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  const std::span<const Token> opening = tokenizer.opening();
  if (std::ranges::mismatch(opening, tokens).in1 == opening.end()) tokens = tokens.subspan(opening.size());
  Utf8Decoder decoder;
  std::string text;
  for (const Token token : tokens) text += decoder.push(tokenizer.piece(token));
  text += decoder.finish();
  if (tokenizer.strips_leading_space() && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

std::vector<Token> keep_end(const Tokenizer& tokenizer, std::vector<Token> tokens,
                            std::optional<std::size_t> max_tokens) {
  if (!max_tokens || tokens.size() <= *max_tokens) return tokens;
  const auto first = tokens.begin() + (tokens.front() == tokenizer.bos() ? 1 : 0);
  tokens.erase(first, first + static_cast<std::ptrdiff_t>(tokens.size() - *max_tokens));
  return tokens;
}

std::vector<Token> spelled_special_tokens(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> tokens = tokenizer.encode(text);
  std::erase_if(tokens,
                [&](Token token) { return !tokenizer.is_special(token) || !text.contains(tokenizer.piece(token)); });
  return tokens;
}

}  // namespace slipway

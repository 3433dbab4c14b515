#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "text/tokenizer.h"

namespace slipway {

/// `tokens` and then `closing`, in 1 to `max_tokens` tokens. What is too long loses its end. A model cannot read
/// nothing, so the tokenizer's BOS or EOS stands for an empty text.
inline std::vector<Token> closed_input(std::vector<Token> tokens, std::span<const Token> closing,
                                       const Tokenizer& tokenizer, std::size_t max_tokens) {
  closing = closing.last(std::min(closing.size(), max_tokens));
  tokens.resize(std::min(tokens.size(), max_tokens - closing.size()));
  tokens.insert(tokens.end(), closing.begin(), closing.end());
  if (tokens.empty()) tokens.push_back(tokenizer.bos().value_or(tokenizer.eos().value_or(0)));
  return tokens;
}

}  // namespace slipway

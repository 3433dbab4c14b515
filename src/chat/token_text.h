#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace slipway {

/// The text of a prompt, as valid UTF-8, without what the tokenizer puts in front by itself.
std::string prompt_text(const Tokenizer& tokenizer, std::span<const Token> tokens);

/// The special tokens that a tokenizer finds in `text` unless it is told that the text is a user's.
std::vector<Token> spelled_special_tokens(const Tokenizer& tokenizer, std::string_view text);

}  // namespace slipway

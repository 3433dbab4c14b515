#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace slipway {

/// The text of a prompt, as valid UTF-8, without what the tokenizer puts in front by itself.
std::string prompt_text(const Tokenizer& tokenizer, std::span<const Token> tokens);

/// What is longer than `max_tokens`, which is at least 1, loses its start, but not its BOS.
std::vector<Token> keep_end(const Tokenizer& tokenizer, std::vector<Token> tokens,
                            std::optional<std::size_t> max_tokens);

/// The special tokens that a tokenizer finds in `text` unless it is told that the text is a user's.
std::vector<Token> spelled_special_tokens(const Tokenizer& tokenizer, std::string_view text);

}  // namespace slipway

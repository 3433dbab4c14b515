#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

/// Trying every cut of a token takes quadratic time. Real ones have under 100 bytes.
inline constexpr std::size_t max_merged_token_bytes = 512;

/// Appends the merge of two spellings. False, and nothing is appended, unless both and their join are tokens.
bool append_merge(const TokenTable& tokens, std::string_view left, std::string_view right, std::vector<Merge>& merges);

/// Why append_merge() was false, to follow the merge's name in an error.
std::string why_no_merge(const TokenTable& tokens, std::string_view left, std::string_view right);

/// Every way to make a token from two others, all three of which `take_part`. They are in order of the result's id,
/// and then of the left side's length. Throws bad_input if a token is too long or the merges are too many.
std::vector<Merge> possible_merges(const TokenTable& tokens, const std::function<bool(Token)>& take_part);

}  // namespace slipway::tokenizer

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

/// GPT-2's spelling of bytes: one visible character for each.
std::string byte_level_spelling(std::string_view bytes);

/// The spelling of a byte's fallback token, "<0x0A>", and the reverse.
std::string fallback_spelling(unsigned char byte);
std::optional<char> fallback_byte(std::string_view spelling);

/// The bytes that a token's spelling stands for.
std::string decode_spelling(std::string_view spelling, const Decoder& decoder);

}  // namespace slipway::tokenizer

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

/// The offset of the first byte that is not part of a valid character.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

// The rest take valid UTF-8.

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  ///< In bytes.
};

Character character_at(std::string_view text, std::size_t offset);
Character character_before(std::string_view text, std::size_t offset);
void append_utf8(std::string& text, char32_t code);

constexpr bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
constexpr bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }
bool is_numeric(char32_t code);
bool is_white_space(char32_t code);

/// As the `tokenizers` library normalizes, which is by the tables of Unicode 9.
std::string to_normal_form(std::string_view text, NormalForm form);

}  // namespace slipway::tokenizer

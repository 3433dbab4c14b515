#include "chat/utf8_decoder.h"

#include <algorithm>

#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

constexpr std::string_view replacement = "\uFFFD";

/// 0 if no character starts with this byte.
std::size_t character_size(unsigned char first) {
  if (first < 0x80) return 1;
  if (first < 0xC2) return 0;
  if (first < 0xE0) return 2;
  if (first < 0xF0) return 3;
  return first < 0xF5 ? 4 : 0;
}

bool continues(std::string_view start, unsigned char next) {
  // The second byte rules out overlong forms, surrogates, and values beyond U+10FFFF.
  if (start == "\xE0") return next >= 0xA0 && next <= 0xBF;
  if (start == "\xED") return next >= 0x80 && next <= 0x9F;
  if (start == "\xF0") return next >= 0x90 && next <= 0xBF;
  if (start == "\xF4") return next >= 0x80 && next <= 0x8F;
  return next >= 0x80 && next <= 0xBF;
}

}  // namespace

std::string Utf8Decoder::push(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!continues(unfinished_, byte)) text += finish();
    unfinished_ += byte;
    const std::size_t size = character_size(unfinished_.front());
    if (unfinished_.size() < size) continue;
    text += size == 0 ? replacement : unfinished_;
    unfinished_.clear();
  }
  return text;
}

std::string Utf8Decoder::finish() {
  if (unfinished_.empty()) return {};
  unfinished_.clear();
  return std::string{replacement};
}

bool is_valid_utf8(std::string_view bytes) {
  Utf8Decoder decoder;
  const std::string text = decoder.push(bytes);
  return text + decoder.finish() == bytes;
}

std::size_t characters_begun(std::string_view bytes) {
  return bytes.size() - std::ranges::count_if(bytes, tokenizer::continues_character);
}

}  // namespace slipway

#include "text/jinja/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "text/tokenizer/unicode.h"

namespace slipway::jinja {
namespace {

constexpr char32_t replacement_character = 0xFFFD;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

}  // namespace

// Out of line, since inlining these into every filter doubles the interpreter's compile time.
Text::Text() = default;
Text::Text(const Text& other) = default;
Text::Text(Text&& other) noexcept = default;
Text& Text::operator=(const Text& other) = default;
Text& Text::operator=(Text&& other) noexcept = default;
Text::~Text() = default;

Text::Text(std::string_view bytes, bool literal) { append(bytes, literal); }

Text Text::slice(std::size_t begin, std::size_t end) const {
  Text part;
  part.append(*this, begin, end);
  return part;
}

void Text::check_growth(std::size_t added) const {
  if (added > max_text_bytes - size()) fail("a text grows beyond {} MiB", max_text_bytes >> 20);
  spend_on_bytes(added);
}

void Text::append(std::string_view bytes, bool literal) {
  check_growth(bytes.size());
  bytes_.append(bytes);
  marks_.append(bytes.size(), literal ? '\1' : '\0');
}

void Text::append(const Text& other, std::size_t begin, std::size_t end) {
  check_growth(end - begin);
  bytes_.append(other.bytes_, begin, end - begin);
  marks_.append(other.marks_, begin, end - begin);
}

MarkedText Text::pieces() const {
  MarkedText pieces;
  for (std::size_t begin = 0; begin < size();) {
    const std::size_t end = std::min(marks_.find_first_not_of(marks_[begin], begin), size());
    pieces.push_back({std::string{bytes().substr(begin, end - begin)}, literal_at(begin)});
    begin = end;
  }
  return pieces;
}

Character character_at(std::string_view bytes, std::size_t begin) {
  spend();
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()) + begin,
                                     static_cast<utf8proc_ssize_t>(bytes.size() - begin), &code);
  if (size <= 0) return {replacement_character, begin, begin + 1};
  return {static_cast<char32_t>(code), begin, begin + size};
}

Character character_before(std::string_view bytes, std::size_t end) {
  std::size_t begin = end - 1;
  while (begin > 0 && end - begin < 4 && is_continuation(bytes[begin])) --begin;
  const Character character = character_at(bytes, begin);
  return character.end == end ? character : Character{replacement_character, end - 1, end};
}

std::size_t count_characters(std::string_view bytes) {
  spend_on_bytes(bytes.size());
  return bytes.size() - std::ranges::count_if(bytes, is_continuation);
}

std::string encode_character(char32_t code) {
  std::string bytes;
  tokenizer::append_utf8(bytes, code);
  return bytes;
}

bool is_space(char32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

std::size_t skip_spaces(std::string_view bytes, std::size_t begin) {
  while (begin < bytes.size()) {
    const Character character = character_at(bytes, begin);
    if (!is_space(character.code)) break;
    begin = character.end;
  }
  return begin;
}

std::size_t skip_spaces_back(std::string_view bytes, std::size_t end) {
  while (end > 0) {
    const Character character = character_before(bytes, end);
    if (!is_space(character.code)) break;
    end = character.begin;
  }
  return end;
}

std::size_t find_bytes(std::string_view bytes, std::string_view needle, std::size_t begin) {
  if (needle.empty()) return begin;
  const void* found = ::memmem(bytes.data() + begin, bytes.size() - begin, needle.data(), needle.size());
  const std::size_t offset = found == nullptr ? bytes.size() : static_cast<const char*>(found) - bytes.data();
  spend_on_bytes(offset - begin + needle.size());
  return found == nullptr ? std::string_view::npos : offset;
}

}  // namespace slipway::jinja

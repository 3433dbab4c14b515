#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace slipway::jinja {
namespace {

using Code = utf8proc_int32_t;

List split_at_spaces(const Text& text, std::int64_t limit) {
  const std::string_view bytes = text.bytes();
  List words;
  for (std::size_t begin = skip_spaces(bytes, 0); begin < bytes.size(); --limit) {
    std::size_t end = limit == 0 ? bytes.size() : begin;
    while (end < bytes.size()) {
      const Character character = character_at(bytes, end);
      if (is_space(character.code)) break;
      end = character.end;
    }
    words.emplace_back(text.slice(begin, end));
    begin = skip_spaces(bytes, end);
  }
  return words;
}

bool has_case(Code code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LT;
}

/// Whether the character is the first of a word, given the one before it, which is 0 at the start.
bool begins_word(Code previous, bool is_first, Case wanted) {
  if (wanted == Case::python_title) return !has_case(previous);
  if (wanted == Case::jinja_title)
    return is_first || is_space(previous) || std::u32string_view{U"-({[<"}.contains(previous);
  return wanted == Case::capitalized && is_first;
}

/// Some small letters have no single capital: the sharp s and the ligatures become what they fold to.
std::string raised(Code code, bool whole) {
  std::array<Code, 4> folded{};
  const auto count = utf8proc_category(code) == UTF8PROC_CATEGORY_LU
                         ? 0
                         : utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2) return encode_character(whole ? utf8proc_toupper(code) : utf8proc_totitle(code));
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += encode_character(whole || i == 0 ? utf8proc_toupper(folded[i]) : folded[i]);
  return bytes;
}

std::string lowered(Code code, bool ends_word) {
  if (code == U'\u0130') return "i\u0307";
  if (code == U'\u03A3' && ends_word) return "\u03C2";
  return encode_character(utf8proc_tolower(code));
}

}  // namespace

Text strip(const Text& text, const Value& characters, Ends ends) {
  const std::string_view bytes = text.bytes();
  const auto stripped = [&](const Character& character) {
    if (characters.is(Type::none)) return is_space(character.code);
    return find_bytes(characters.bytes(), encode_character(character.code)) != std::string_view::npos;
  };
  std::size_t begin = 0;
  std::size_t end = bytes.size();
  while (ends != Ends::right && begin < end && stripped(character_at(bytes, begin))) {
    begin = character_at(bytes, begin).end;
  }
  while (ends != Ends::left && begin < end && stripped(character_before(bytes, end))) {
    end = character_before(bytes, end).begin;
  }
  return text.slice(begin, std::max(begin, end));
}

List split(const Text& text, const Value& separator, std::int64_t limit) {
  limit = std::max<std::int64_t>(limit, -1);
  if (separator.is(Type::none)) return split_at_spaces(text, limit);
  if (separator.text().empty()) fail("the separator to split at is empty");
  List parts;
  std::size_t begin = 0;
  for (; limit != 0; --limit) {
    const std::size_t end = find_bytes(text.bytes(), separator.bytes(), begin);
    if (end == std::string_view::npos) break;
    parts.emplace_back(text.slice(begin, end));
    begin = end + separator.text().size();
  }
  parts.emplace_back(text.slice(begin, text.size()));
  return parts;
}

List split_from_right(const Text& text, const Value& separator, std::int64_t limit) {
  List parts = split(reversed(text), separator.is(Type::none) ? separator : reversed(separator.text()), limit);
  std::ranges::reverse(parts);
  for (Value& part : parts) part = reversed(part.text());
  return parts;
}

List split_lines(const Text& text, bool keep_ends) {
  constexpr std::u32string_view breaks = U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029";
  List lines;
  std::size_t begin = 0;
  for (std::size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text.bytes(), offset);
    offset = character.end + (text.bytes().substr(offset).starts_with("\r\n") ? 1 : 0);
    if (!breaks.contains(character.code)) continue;
    lines.emplace_back(text.slice(begin, keep_ends ? offset : character.begin));
    begin = offset;
  }
  if (begin < text.size()) lines.emplace_back(text.slice(begin, text.size()));
  return lines;
}

Text replace(const Text& text, std::string_view old_bytes, const Text& replacement, std::int64_t limit) {
  Text result;
  std::size_t copied = 0;
  for (std::int64_t count = 0; count != limit; ++count) {
    std::size_t found = find_bytes(text.bytes(), old_bytes, copied);
    if (old_bytes.empty() && count > 0) {  // The empty string is found once before each character, and at the end.
      found = copied < text.size() ? character_at(text.bytes(), copied).end : std::string_view::npos;
    }
    if (found == std::string_view::npos) break;
    result.append(text, copied, found);
    result.append(replacement);
    copied = found + old_bytes.size();
  }
  result.append(text, copied, text.size());
  return result;
}

Text join(const List& strings, const Text& separator) {
  Text result;
  for (std::size_t i = 0; i < strings.size(); ++i) {
    if (i > 0) result.append(separator);
    result.append(strings[i].text());
  }
  return result;
}

Text reversed(const Text& text) {
  Text result;
  for (std::size_t end = text.size(); end > 0;) {
    const std::size_t begin = character_before(text.bytes(), end).begin;
    result.append(text, begin, end);
    end = begin;
  }
  return result;
}

Text escape_html(const Text& text) {
  constexpr std::string_view reserved = "&<>'\"";
  constexpr std::string_view entities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t entity = reserved.find(text.bytes()[i]);
    result.append(entity < reserved.size() ? entities[entity] : text.bytes().substr(i, 1), text.literal_at(i));
  }
  return result;
}

Text change_case(const Text& text, Case wanted) {
  Text result;
  Code previous = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const Character character = character_at(text.bytes(), begin);
    const auto code = static_cast<Code>(character.code);
    if (wanted == Case::upper || begins_word(previous, begin == 0, wanted)) {
      result.append(raised(code, wanted == Case::upper || wanted == Case::jinja_title), text.literal_at(begin));
    } else {
      const bool continues = character.end < text.size() && has_case(character_at(text.bytes(), character.end).code);
      result.append(lowered(code, has_case(previous) && !continues), text.literal_at(begin));
    }
    previous = code;
    begin = character.end;
  }
  return result;
}

}  // namespace slipway::jinja

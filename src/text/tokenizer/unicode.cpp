#include "text/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace slipway::tokenizer {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

/// The characters of Unicode 10 to 17 that decompose, reorder or start a composition. To Unicode 9 they are unassigned,
/// so they stay as they are and nothing combines across them.
constexpr CodeRange after_unicode_9[] = {
    {0x07FD, 0x07FD},   {0x0897, 0x089F},   {0x08CA, 0x08D3},   {0x09FE, 0x09FE},   {0x0C3C, 0x0C3C},
    {0x0D3B, 0x0D3C},   {0x0EBA, 0x0EBA},   {0x1715, 0x1715},   {0x1ABF, 0x1AEB},   {0x1DF6, 0x1DFA},
    {0x32FF, 0x32FF},   {0xA7F1, 0xA7F4},   {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x105C0, 0x105F3},
    {0x10781, 0x107BA}, {0x10D24, 0x10D27}, {0x10D69, 0x10D6D}, {0x10EAB, 0x10F85}, {0x11070, 0x11070},
    {0x1133B, 0x1133B}, {0x11382, 0x113D0}, {0x1145E, 0x1145E}, {0x11839, 0x1183A}, {0x11935, 0x11A99},
    {0x11D42, 0x11F42}, {0x1611E, 0x1612F}, {0x16D63, 0x16D6A}, {0x16FF0, 0x16FF1}, {0x1CCD6, 0x1CCF9},
    {0x1E030, 0x1E6F5}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9},
};

bool is_after_unicode_9(char32_t code) {
  const auto* range = std::ranges::lower_bound(after_unicode_9, code, {}, &CodeRange::last);
  return range != std::end(after_unicode_9) && range->first <= code;
}

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

/// Moves decomposed characters to `text`. The library's own reordering takes quadratic time on a long run of marks.
void flush(std::vector<utf8proc_int32_t>& codes, NormalForm form, std::string& text) {
  for (auto marks = codes.begin(); marks != codes.end();) {
    marks = std::find_if(marks, codes.end(), [](auto code) { return combining_class(code) != 0; });
    const auto end = std::find_if(marks, codes.end(), [](auto code) { return combining_class(code) == 0; });
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
    marks = end;
  }
  if (form.composed) {
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes),
                                          static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  }
  for (const auto code : codes) append_utf8(text, code);
  codes.clear();
}

}  // namespace

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    utf8proc_int32_t code = 0;
    const auto size =
        is_ascii(text[offset]) ? 1 : utf8proc_iterate(bytes_of(text) + offset, text.size() - offset, &code);
    if (size < 0) return offset;
    offset += size;
  }
  return std::nullopt;
}

Character character_at(std::string_view text, std::size_t offset) {
  if (is_ascii(text[offset])) return {static_cast<char32_t>(text[offset]), 1};
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(bytes_of(text) + offset, text.size() - offset, &code);
  return {static_cast<char32_t>(code), static_cast<std::size_t>(size)};
}

Character character_before(std::string_view text, std::size_t offset) {
  while (continues_character(text[offset - 1])) --offset;
  return character_at(text, offset - 1);
}

void append_utf8(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

bool is_numeric(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_NL || category == UTF8PROC_CATEGORY_NO;
}

bool is_white_space(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return (code >= U'\t' && code <= U'\r') || code == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string to_normal_form(std::string_view text, NormalForm form) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0));
  std::string result;
  std::vector<utf8proc_int32_t> codes;
  for (std::size_t offset = 0; offset < text.size();) {
    const auto [code, size] = character_at(text, offset);
    offset += size;
    if (is_after_unicode_9(code)) {
      flush(codes, form, result);
      append_utf8(result, code);
      continue;
    }
    std::array<utf8proc_int32_t, 18> parts{};  // Unicode promises no longer decomposition.
    const auto count =
        utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  flush(codes, form, result);
  return result;
}

}  // namespace slipway::tokenizer

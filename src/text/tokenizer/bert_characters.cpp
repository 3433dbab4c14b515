#include "text/tokenizer/bert_characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

struct Characters {
  char32_t first;
  char32_t last;
};

/// Unicode 9 to 17 have punctuation, nonspacing marks or format characters in these, and Unicode 8 has none.
constexpr Characters after_unicode_8[] = {
    {0x061D, 0x061D},   {0x07FD, 0x07FD},   {0x0890, 0x08E2},   {0x09FD, 0x09FE},   {0x0A76, 0x0A76},
    {0x0AFA, 0x0AFF},   {0x0B55, 0x0B55},   {0x0C04, 0x0C3C},   {0x0C77, 0x0C77},   {0x0C84, 0x0C84},
    {0x0D00, 0x0D00},   {0x0D3B, 0x0D3C},   {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},   {0x0ECE, 0x0ECE},
    {0x180F, 0x1886},   {0x1ABF, 0x1AEB},   {0x1B4E, 0x1B4F},   {0x1B7D, 0x1B7F},   {0x1DF6, 0x1DFB},
    {0x2E43, 0x2E5D},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},
    {0x10D24, 0x10F89}, {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111C9, 0x111C9}, {0x111CF, 0x111CF},
    {0x1123E, 0x11241}, {0x1133B, 0x1133B}, {0x113BB, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9},
    {0x1182F, 0x11FFF}, {0x12FF1, 0x1612F}, {0x16D6D, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46},
    {0x1E000, 0x1E6F5}, {0x1E944, 0x1E95F},
};

/// The library's own list, which misses the start of extension E.
constexpr Characters ideographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                                     {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};

bool is_among(std::span<const Characters> ranges, char32_t code) {
  const auto range = std::ranges::lower_bound(ranges, code, {}, &Characters::last);
  return range != ranges.end() && range->first <= code;
}

utf8proc_category_t category_in_unicode_8(char32_t code) {
  if (code == 0x166D || code == 0x111C9) return UTF8PROC_CATEGORY_PO;
  if (code == 0x1734 || code == 0x1171E) return UTF8PROC_CATEGORY_MN;
  return is_among(after_unicode_8, code) ? UTF8PROC_CATEGORY_CN
                                         : utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_noise(char32_t code) {
  if (code == U'\t' || code == U'\n' || code == U'\r') return false;
  const utf8proc_category_t category = category_in_unicode_8(code);
  return code == 0xFFFD || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO;
}

}  // namespace

void append_cleaned(std::string& text, char32_t code, BertNormalizer step) {
  if (step.clean_text && is_noise(code)) return;
  const bool apart = step.handle_chinese_chars && is_among(ideographs, code);
  if (apart) text += ' ';
  append_utf8(text, step.clean_text && is_white_space(code) ? U' ' : code);
  if (apart) text += ' ';
}

void append_folded(std::string& text, char32_t code, BertNormalizer step) {
  if (step.strip_accents && category_in_unicode_8(code) == UTF8PROC_CATEGORY_MN) return;
  append_utf8(text, step.lowercase ? utf8proc_tolower(static_cast<utf8proc_int32_t>(code)) : code);
  // The one letter whose lower case is two characters.
  if (step.lowercase && code == U'\u0130') append_utf8(text, U'\u0307');
}

bool is_bert_punctuation(char32_t code) {
  if (code < 0x80) return std::ispunct(static_cast<int>(code)) != 0;
  const utf8proc_category_t category = category_in_unicode_8(code);
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

}  // namespace slipway::tokenizer

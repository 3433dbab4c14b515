#include "arena/labels.h"

#include <algorithm>
#include <cctype>

namespace slipway {

std::string_view without_padding(std::string_view text) {
  constexpr std::string_view paddings[] = {" ", "\t", "\r", "\n", "\u00A0", "\u200B", "\u202F", "\uFEFF"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view padding : paddings) {
      if (text.starts_with(padding)) text.remove_prefix(padding.size());
      if (text.ends_with(padding)) text.remove_suffix(padding.size());
    }
  }
  return text;
}

std::string case_folded(std::string_view text) {
  std::string folded{text};
  std::ranges::transform(folded, folded.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return folded;
}

std::string label_key(std::string_view text) {
  std::string key = case_folded(without_padding(text));
  std::erase_if(key, [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; });
  return key;
}

}  // namespace slipway

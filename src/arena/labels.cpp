#include "arena/labels.h"

#include <utf8proc.h>

#include <cctype>
#include <cstdlib>
#include <memory>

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

std::string with_line_feeds(std::string_view text) {
  std::string plain;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (!text.starts_with("\r\n")) plain += text.front() == '\r' ? '\n' : text.front();
  }
  return plain;
}

std::string case_folded(std::string_view text) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped, options);
  const std::unique_ptr<void, void (*)(void*)> owner{mapped, std::free};
  return size < 0 ? std::string{text} : std::string{mapped, mapped + size};
}

std::string label_key(std::string_view text) {
  std::string key = case_folded(without_padding(text));
  std::erase_if(key, [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; });
  return key;
}

}  // namespace slipway

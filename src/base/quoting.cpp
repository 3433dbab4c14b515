#include "base/quoting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace slipway {

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || std::string_view{"_-./:,@%+"}.contains(letter);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string{text};
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string{"'\\''"} : std::string{letter};
  return quoted + "'";
}

std::string printable_name(std::string_view name) {
  const std::string quoted = fmt::format("{:?}", name);
  return quoted.size() == name.size() + 2 && !name.empty() ? std::string{name} : quoted;
}

std::string one_line(std::string_view text, std::size_t max_bytes) {
  std::size_t end = std::min(text.size(), max_bytes);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;  // Not within a UTF-8 character.
  std::string line{text.substr(0, end)};
  std::ranges::replace_if(line, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return end < text.size() ? line + "..." : line;
}

}  // namespace slipway

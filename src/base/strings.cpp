#include "base/strings.h"

#include <ranges>

namespace slipway {

std::string ascii_lowered(std::string_view text) {
  std::string lowered{text};
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string with_indexes_as(std::string_view dotted_name, std::string_view mark) {
  std::string result;
  for (const auto part : std::views::split(dotted_name, '.')) {
    const std::string_view word{part};
    if (word.data() != dotted_name.data()) result += '.';
    result += is_digits(word) ? mark : word;
  }
  return result;
}

}  // namespace slipway

#include "base/format.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace slipway {

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1000;
  for (const char* unit : {"kB", "MB", "GB"}) {
    if (value < 999.95) return fmt::format("{:.1f} {}", value, unit);
    value /= 1000;
  }
  return fmt::format("{:.1f} TB", value);
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  return fmt::format("{} {}", format_count(count), plural.empty() ? fmt::format("{}s", noun) : std::string{plural});
}

std::string format_list(std::span<const std::string> items, std::size_t limit) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), limit); ++i) {
    if (i > 0) text += ", ";
    text += items[i];
  }
  if (items.size() > limit) text += fmt::format(" and {} more", items.size() - limit);
  return text;
}

std::uint64_t parse_bytes(std::string_view text) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  double number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string unit = ascii_lowered(text.substr(end - text.data()));
  std::erase(unit, ' ');
  for (const auto& [name, factor] : units) {
    if (status == std::errc{} && unit == name && number >= 0 && number * factor < 0x1p63) {
      return static_cast<std::uint64_t>(number * factor);
    }
  }
  throw Error{Kind::bad_input, "'{}' is not a size; write it like 500MB, 5GB or 2GiB", text};
}

}  // namespace slipway

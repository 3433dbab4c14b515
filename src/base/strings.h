#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace slipway {

std::string ascii_lowered(std::string_view text);

/// `from` must not be empty.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Removes `prefix` if `text` starts with it, and says whether it did.
bool take_prefix(std::string_view& text, std::string_view prefix);

/// Whether `text` is one or more decimal digits.
bool is_digits(std::string_view text);

/// "layers.3.mlp" becomes "layers.N.mlp" for a `mark` of "N".
std::string with_indexes_as(std::string_view dotted_name, std::string_view mark);

/// Nothing unless all of `text` is a decimal number that fits.
template <std::integral Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

}  // namespace slipway

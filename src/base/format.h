#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

/// Paths print bare, without the quotes that iostreams add.
template <>
struct fmt::formatter<std::filesystem::path> : fmt::formatter<std::string_view> {
  auto format(const std::filesystem::path& path, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(path.native(), context);
  }
};

namespace slipway {

/// Decimal units: "512 B", "269.1 MB".
std::string format_bytes(std::uint64_t bytes);

/// With thousands separators: "134,515,008".
std::string format_count(std::uint64_t count);

/// "1 win", "1,204 wins". `plural` is needed only where an "s" does not make it.
std::string format_counted(std::uint64_t count, std::string_view noun, std::string_view plural = {});

/// "a, b, c", or "a, b and 7 more" beyond `limit` items.
std::string format_list(std::span<const std::string> items, std::size_t limit = 8);

/// Reads "5GB", "1.5 GiB" or a plain number of bytes. Throws bad_input on anything else.
std::uint64_t parse_bytes(std::string_view text);

}  // namespace slipway

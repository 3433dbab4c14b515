#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The lines that a push adds to .gitattributes.
namespace slipway {

inline constexpr std::uint64_t most_plain_git_bytes = 10'000'000;

/// The line that puts a file in LFS, if it belongs there: weights by their extension, and another large file by its
/// name without its folder, so that one line serves every checkpoint of a run.
std::optional<std::string> lfs_rule_for(const std::string& path, std::uint64_t size);

/// Lines for this one path, from the repository's top, which put it in LFS or keep it out.
std::string lfs_rule_for_path(const std::string& path);
std::string plain_rule_for_path(const std::string& path);

/// Adds the line at the end, with the text's own kind of line break, unless the text has it.
void add_attributes_line(std::string& text, std::string_view line);

}  // namespace slipway

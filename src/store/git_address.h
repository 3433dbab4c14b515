#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace slipway {

struct GitAddress {
  std::filesystem::path worktree;
  std::string prefix;  ///< The subfolder with a slash, or empty.
};

inline bool is_git_address(std::string_view text) { return text.starts_with("git:"); }

/// Reads `git:WORKTREE[:SUBFOLDER]`. Throws unless WORKTREE is a folder, and SUBFOLDER would lie in it.
GitAddress parse_git_address(const std::string& text);

}  // namespace slipway

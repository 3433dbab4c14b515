#include "store/git_address.h"

#include <strings.h>

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/folder.h"
#include "formats/shard_index.h"

namespace slipway {

GitAddress parse_git_address(const std::string& text) {
  std::string worktree = text.substr(4);
  if (worktree.empty() || worktree.starts_with("//") || worktree.contains("://")) {
    throw Error{Kind::bad_input, "write git:WORKTREE[:SUBFOLDER], where WORKTREE is a clone on this machine"};
  }
  std::string subfolder;
  if (const std::size_t colon = worktree.rfind(':'); colon != std::string::npos && !is_folder(worktree)) {
    subfolder = worktree.substr(colon + 1);
    worktree.erase(colon);
  }
  if (worktree.starts_with("~/")) worktree.replace(0, 1, home_folder().native());  // A shell leaves it after "git:".
  if (subfolder.size() > 1 && subfolder.ends_with('/')) subfolder.pop_back();
  const auto is_git_folder = [](const std::filesystem::path& part) { return ::strcasecmp(part.c_str(), ".git") == 0; };
  if (!subfolder.empty() &&
      (!is_contained_path(subfolder) || std::ranges::any_of(std::filesystem::path{subfolder}, is_git_folder))) {
    throw Error{Kind::bad_input, "{:?} is not a subfolder of the worktree; write it like models/v1", subfolder};
  }
  if (!is_folder(worktree)) {
    throw Error{Kind::not_found, "{:?}: there is no such worktree; clone one, or make one with `git init`", worktree};
  }
  return {worktree, subfolder.empty() ? "" : subfolder + '/'};
}

}  // namespace slipway

#pragma once

#include <set>
#include <string>
#include <vector>

#include "store/git_repository.h"
#include "store/lfs_pointer.h"
#include "store/push_file.h"

/// The files that a push commits, and the checks that they take the place of nothing that Git could not bring back.
namespace slipway {

/// One file of a commit.
struct GitUpload {
  std::string path;  ///< From the repository's top.
  PushFile file;
  bool in_lfs = false;

  SharedBytes blob() const { return in_lfs ? lfs_pointer_for(file.sha256(), file.size()) : file.open(); }
};

/// Throws if the push would overwrite or delete what is in no commit. Returns the files that have their new content.
std::set<std::string> check_worktree(GitRepository& repository, const std::vector<GitUpload>& uploads,
                                     const GitChanges& changes);

/// Throws if the push would replace a version that only the index has. `in_place` is what check_worktree() returned.
void check_index(GitRepository& repository, const std::vector<GitUpload>& uploads, const GitChanges& changes,
                 const std::set<std::string>& in_place);

/// Throws if the index has a line of .gitattributes that `attributes` would drop.
void check_staged_attributes(GitRepository& repository, const std::string& attributes);

}  // namespace slipway

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "base/file_lock.h"
#include "base/progress.h"
#include "store/git_program.h"

namespace slipway {

struct GitBlob {
  std::string id;
  std::string mode = "100644";
  std::uint64_t size = 0;
};

/// By path from the repository's top.
using GitBlobs = std::map<std::string, GitBlob>;
/// Nothing stands for a deletion.
using GitChanges = std::map<std::string, std::optional<GitBlob>>;

/// A repository with a worktree, as its HEAD was when it was opened. It is written with Git's plumbing, so no filter or
/// hook runs, and the user's index takes no part in a commit.
class GitRepository {
 public:
  /// Throws bad_input unless `worktree` is the top of one, with no merge under way. Waits for another push to it.
  explicit GitRepository(const std::filesystem::path& worktree);

  Git& git() { return git_; }
  const std::filesystem::path& top() const { return top_; }
  const GitBlobs& files() const { return files_; }

  /// The id that this content has as a blob. Safe to call from many threads.
  std::string blob_id(const ByteSource& content, Progress* progress = nullptr) const;
  /// Stores each as it is, and returns their ids.
  std::vector<std::string> write_blobs(const std::vector<SharedBytes>& contents);

  /// Those of `paths` that a fresh clone would give to Git LFS, if this were its top .gitattributes.
  std::set<std::string> tracked_by_lfs(const std::vector<std::string>& paths, const std::string& attributes);
  /// The files of HEAD that Git sees as changed in the worktree.
  std::set<std::string> modified_files();
  /// The ids of the blobs that the user's index has and HEAD has not, by path. A file in conflict has several.
  std::multimap<std::string, std::string> staged_blobs();

  /// Makes a commit on top of HEAD that nothing points to yet, and returns its id.
  std::string make_commit(const GitChanges& changes, const std::string& message);
  void update_index(const GitChanges& changes);
  /// Throws if HEAD has moved meanwhile.
  void move_head(const std::string& commit);

 private:
  /// Returns the path of an index that holds HEAD with these changes.
  std::filesystem::path draft_index(const GitChanges& changes);
  std::string index_records(const GitChanges& changes) const;

  Git git_;
  std::filesystem::path top_;
  std::optional<FileLock> turn_;
  std::string head_;  ///< Empty before the first commit.
  bool has_sha256_ids_ = false;
  GitBlobs files_;
};

}  // namespace slipway

#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/staging_folder.h"

namespace slipway {

/// Files that appear in a folder only when all of them are whole and durable. Until commit() they lie in a
/// StagingFolder. Runs on one folder commit in turn.
class StagedOutput {
 public:
  enum class Scope {
    /// The folder is the output. It is replaced in one step if it holds nothing but `replaceable` files and can be
    /// renamed; otherwise as for `files`.
    folder,
    /// The old files move out and the new ones in, one by one; see file_switch.h.
    files,
  };

  /// Removes what killed runs have left of their work on this folder, and makes the output whole if one was killed
  /// while it moved files. Call it before deciding anything from the folder's content.
  static void recover(const std::filesystem::path& folder, Scope scope);

  /// Commit removes the files named in `replaceable`, and touches no other. Missing parent folders are made.
  StagedOutput(const std::filesystem::path& folder, Scope scope, std::set<std::string> replaceable = {});
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

  /// Where a created file can be read before the commit.
  std::filesystem::path staged_path(const std::string& name) const { return staged_ / name; }

  /// Throws environment if the disk has no room for this much.
  void require_space(std::uint64_t bytes) const;

  File create(const std::string& name);

  /// Does the slow part of commit() ahead of it, for outputs that are to appear together.
  void sync() const;

  /// Syncs the files and puts them in place, or throws and leaves the folder as it was. Throws bad_input if it would
  /// overwrite a file that is not replaceable. Another run may have written there meanwhile, so `replaceable_now` is
  /// asked, if there is one, once no other can.
  void commit(const std::function<std::set<std::string>()>& replaceable_now = {});

 private:
  void begin_staging(const std::filesystem::path& home);
  bool is_staged_beside() const { return staging_->path().parent_path() != folder_; }
  bool holds_only_replaceable() const;
  bool create_folder();
  bool replace_folder();
  void move_files();
  void clean_up() noexcept;

  std::filesystem::path folder_;
  Scope scope_;
  std::set<std::string> replaceable_;
  std::optional<StagingFolder> staging_;
  std::filesystem::path staged_;                     ///< Stands for folder_ within it.
  std::vector<std::filesystem::path> made_parents_;  ///< Deepest first.
  std::vector<std::string> names_;
};

}  // namespace slipway

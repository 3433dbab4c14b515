#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"

namespace slipway {

/// Files that appear in a folder only when all of them are whole and durable. Until commit() they lie in a hidden
/// staging folder, which is removed on destruction, or by the next run if this one is killed.
class StagedOutput {
 public:
  enum class Scope {
    /// The folder is the output. It is replaced in one step if it holds nothing but `replaceable` files and can be
    /// renamed; otherwise as for `files`.
    folder,
    /// The files move in one by one. The last one created marks the output as whole, so it leaves first and comes last.
    files,
  };

  /// Commit removes the files named in `replaceable`, and touches no other. Missing parent folders are made.
  StagedOutput(const std::filesystem::path& folder, Scope scope, std::set<std::string> replaceable = {});
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

  /// Where a created file can be read before the commit.
  std::filesystem::path staged_path(const std::string& name) const { return staging_ / name; }

  /// Throws environment if the disk has no room for this much.
  void require_space(std::uint64_t bytes) const;

  File create(const std::string& name);

  /// Syncs the files and puts them in place. Throws bad_input if that would overwrite one that is not replaceable.
  void commit();

 private:
  void begin_staging(const std::filesystem::path& home);
  bool holds_only_replaceable() const;
  bool replace_folder();
  void move_files();
  void clean_up() noexcept;

  std::filesystem::path folder_;
  std::set<std::string> replaceable_;
  std::filesystem::path staging_;
  std::vector<std::filesystem::path> made_parents_;  ///< Deepest first.
  std::vector<std::string> names_;
  int lock_ = -1;
};

/// Whether a folder's entry is some run's staging folder, and so no part of its content.
bool is_staging_name(std::string_view name);

}  // namespace slipway

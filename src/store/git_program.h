#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/staging_folder.h"

namespace slipway {

struct GitInput {
  std::string text;             ///< Its stdin.
  std::filesystem::path index;  ///< In place of the repository's own.
};

/// Runs the `git` on PATH in one folder, whatever GIT_DIR and the like say. For one thread at a time.
class Git {
 public:
  explicit Git(std::filesystem::path folder);

  /// Its stdout, whole. Throws environment, with git's own words, unless it succeeds.
  std::string run(const std::vector<std::string>& arguments, const GitInput& input = {});
  /// The same without its last line break.
  std::string line(const std::vector<std::string>& arguments, const GitInput& input = {});
  /// Nothing if git fails, as it does for a setting or a name that does not exist.
  std::optional<std::string> ask(const std::vector<std::string>& arguments);
  /// What the last command wrote to stderr, on one line.
  const std::string& complaint() const { return complaint_; }

  /// A private folder that ends with this object.
  const std::filesystem::path& scratch() const { return scratch_.path(); }

 private:
  std::optional<std::string> try_run(const std::vector<std::string>& arguments, const GitInput& input);

  std::filesystem::path folder_;
  StagingFolder scratch_;
  std::string complaint_;
};

/// The records of an output that was asked for with -z.
std::vector<std::string> git_records(const std::string& output);

}  // namespace slipway

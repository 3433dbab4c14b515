#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace slipway {

struct PushOptions {
  std::optional<std::string> message;
  bool create_pr = false;
  bool is_private = false;
  bool dry_run = false;
  bool training_state = false;    ///< Send optimizer states and other leftovers of training too.
  std::string description;        ///< Follows the message in a commit or a pull request.
  std::vector<std::string> only;  ///< If there are any, just these files of the folder are pushed.
  bool add_only = false;          ///< Refuse to change or delete a file that is there.
};

/// What a store made of a push. A field is empty where the store has no such thing.
struct PushCommit {
  std::string id;
  std::string url;
  std::string pull_request_url;
  std::vector<std::string> ignored;  ///< Uploads that the repository's own .gitignore kept out.
};

/// Paths are relative to the destination.
struct PushResult {
  std::vector<std::string> uploaded;
  std::vector<std::string> skipped;  ///< Already there.
  std::vector<std::string> deleted;
  std::vector<std::string> left_out;  ///< Hidden, ignored or training state. A folder ends in a slash.
  std::uint64_t uploaded_bytes = 0;   ///< The size of `uploaded`, of which the store may have had a part.
  PushCommit commit;
};

/// Throws bad_input for what push() would refuse whatever the folder, so that a caller can ask before long work.
void check_push(const std::string& destination, const PushOptions& options);

/// Publishes `folder` at `hf://...`, `s3://...` or `git:...`. If it throws, what was there is still readable.
/// `folder` may also be one weights file, which goes with the receipt beside it.
PushResult push(const std::filesystem::path& folder, const std::string& destination, const PushOptions& options);

/// What a push of these files would delete, for a dry run in which they are not written. All count as uploaded.
PushResult preview_push(const std::vector<std::string>& paths, const std::string& destination, PushOptions options);

}  // namespace slipway

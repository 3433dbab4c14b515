#pragma once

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
  bool training_state = false;  ///< Send optimizer states and other leftovers of training too.
};

/// Paths are relative to the destination.
struct PushResult {
  std::vector<std::string> uploaded;
  std::vector<std::string> skipped;  ///< Already there.
  std::vector<std::string> deleted;
};

/// Publishes `folder` at `hf://...`, `s3://...` or `git:...`. If it throws, what was there is still readable.
PushResult push(const std::filesystem::path& folder, const std::string& destination, const PushOptions& options);

}  // namespace slipway

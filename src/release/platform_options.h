#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "release/cluster.h"
#include "release/submission.h"

namespace slipway {

struct PlatformOptions {
  std::filesystem::path home;
  std::optional<std::string> store;  ///< A folder or s3://... Absent: HOME/releases.
  std::string deployer = "local";
  ClusterOptions cluster;
  std::string engine = "builtin";
  std::optional<std::string> default_reward;
  std::string safety_judge = "unitary/toxic-bert";  ///< A SOURCE, a URL or "none".
  std::size_t safety_samples = 200;
  std::optional<std::filesystem::path> safety_prompts;
  std::size_t threads = 1;
  bool profile = true;
  /// Where a submission over the network may name local paths.
  std::vector<std::filesystem::path> source_folders;
  bool echo_log = false;  ///< Every release's log also goes to stderr.
};

/// Throws bad_input for what no platform could start with. Touches nothing.
void check_options(const PlatformOptions& options);

/// Throws SubmissionError for what a platform with these options would refuse, also in a submission made from flags.
void check_submission(const Submission& submission, const PlatformOptions& options);

}  // namespace slipway

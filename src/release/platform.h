#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "release/database.h"
#include "release/router.h"
#include "release/submission.h"

namespace slipway {

struct PlatformOptions {
  std::filesystem::path home;
  std::optional<std::string> store;  ///< A folder or s3://... Absent: HOME/releases.
  std::string deployer = "local";
  std::string engine = "builtin";
  std::optional<std::string> default_reward;
  std::string safety_judge = "unitary/toxic-bert";  ///< A SOURCE, a URL or "none".
  std::size_t safety_samples = 200;
  std::optional<std::filesystem::path> safety_prompts;
  std::size_t threads = 1;
};

/// Takes releases through their stages and keeps them served. Safe to use from many threads. Wherever an id is taken,
/// a name stands for the release that it points to, and an unknown one throws not_found.
class Platform {
 public:
  /// Locks the home, and opens the ledger.
  explicit Platform(PlatformOptions options);
  ~Platform();

  /// Restores what was deployed and resumes what was unfinished, in the background.
  void start();

  Database& database();
  Router& router();
  const PlatformOptions& options() const;

  /// Returns the new id at once.
  std::string submit(const Submission& submission);

  std::string resolve(const std::string& id_or_name);
  std::string status(const std::string& id);
  /// The ids of the releases that are deployed or protected.
  std::vector<std::string> serving();

  /// The release record, with null for the arena's fields.
  Json record(const std::string& id);
  std::vector<Json> records();
  void log(const std::string& id, std::string_view line);

  void promote(const std::string& id, std::string_view cause);
  void deactivate(const std::string& id, bool force, std::string_view cause);
  /// Moves a release between `deployed` and `protected`.
  void protect(const std::string& id, bool is_protected, std::string_view cause);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace slipway

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "release/database.h"
#include "release/submission.h"

namespace slipway {

/// The only folders in which a submission may name local paths. Absent: any.
using SourceFolders = std::optional<std::vector<std::filesystem::path>>;

struct ReleaseId {
  std::string slug;
  std::int64_t version = 1;

  /// Nothing unless `text` is SLUG-vN, exactly as text() would spell it.
  static std::optional<ReleaseId> parse(std::string_view text);
  std::string text() const;
};

/// The name as far as it is safe in a path and in an address.
std::string release_slug(std::string_view name);

/// Whether a release with this status gets traffic.
inline bool is_serving(std::string_view status) { return status == "deployed" || status == "protected"; }

/// The ledger's releases, with their statuses and logs. It holds no state of its own, and needs no platform. An unknown
/// id throws not_found.
class Catalog {
 public:
  explicit Catalog(Database& ledger) : ledger_{ledger} {}

  Database& ledger() { return ledger_; }

  /// With its stages and artifacts, all pending.
  void add(const ReleaseId& id, const Submission& submission, const SourceFolders& folders, std::string_view status,
           std::string_view cause, std::string_view timestamp);
  /// 0 if there is none.
  std::int64_t latest_version(std::string_view slug);

  bool has(const std::string& id);
  /// Oldest first.
  std::vector<std::string> ids();
  /// An id wins over a name. A name that has never pointed anywhere stands for its latest release.
  std::string resolve(const std::string& id_or_name);

  std::string name(const std::string& id);
  Submission submission(const std::string& id);
  SourceFolders source_folders(const std::string& id);

  std::string status(const std::string& id);
  /// Adds to the history, even if the status is the same.
  void set_status(const std::string& id, std::string_view status, std::string_view cause);
  /// `[{time, status, cause}]`, oldest first.
  Json history(const std::string& id);

  /// The record's fields that no other table holds.
  Json facts(const std::string& id);
  /// Replaces the fields that `changes` has.
  void note(const std::string& id, const Json& changes);

  /// Control characters become spaces, and a release keeps only its latest lines.
  void log(const std::string& id, std::string_view line);
  /// `{lines: [{cursor, time, text}], cursor, status}`: the next lines after `cursor`, which is 0 at first. Once the
  /// status is not pending and there are no lines, all that led to that status has been given.
  Json log_after(const std::string& id_or_name, std::int64_t cursor);

  /// With Chaiverse's field names. What was not measured is null, and so are `url` and the arena's fields.
  Json record(const std::string& id_or_name);
  /// Newest first.
  std::vector<Json> records();

 private:
  std::string column(const std::string& id, std::string_view name);

  Database& ledger_;
};

}  // namespace slipway

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "release/catalog.h"
#include "release/database.h"
#include "release/platform_options.h"
#include "release/router.h"
#include "release/submission.h"

namespace slipway {

struct PlatformParts;

/// Takes releases through their stages and keeps them served. Safe to use from many threads. Wherever an id is taken,
/// a name stands for the release that it points to, and an unknown one throws not_found. An action that the release's
/// status does not allow throws bad_input, and one that is already done is no error.
class Platform {
 public:
  /// Locks the home, opens the ledger, and adopts the artifacts that `ship` kept before there was one.
  explicit Platform(PlatformOptions options);
  /// Interrupts the stages, which the next platform resumes, and stops the replicas.
  ~Platform();

  /// Restores what was deployed and resumes what was unfinished, in the background, but for the ids in `left_alone`.
  /// `url` is where clients reach the platform, which the records of serving releases show. Call it once, before any
  /// action.
  void start(std::string url, const std::vector<std::string>& left_alone);
  /// `add_fields` completes every record from now on. Call it before start().
  void extend_records(std::function<void(Json& record)> add_fields);

  Database& database();
  Catalog& catalog();
  Router& router();
  const PlatformOptions& options() const;

  /// Returns the new id at once. A name that is a release's id is refused, since the id hides it, unless
  /// `takes_id_as_name`.
  std::string submit(const Submission& submission, const SourceFolders& folders = {},
                     std::string_view cause = "submitted", bool takes_id_as_name = false);

  std::string resolve(const std::string& id_or_name);
  std::string status(const std::string& id);
  /// The ids of the releases that are deployed or protected.
  std::vector<std::string> serving();

  Json record(const std::string& id);
  /// Newest first.
  std::vector<Json> records();
  void log(const std::string& id, std::string_view line);

  /// Points `name`, by default the release's own, to a release that is serving.
  void promote(const std::string& id, std::string_view cause, const std::optional<std::string>& name = {});
  /// Points a name to the release that it had before, and returns that. An inactive one is deployed first.
  std::string rollback(const std::string& name, std::string_view cause);

  /// Returns when the replicas have ended. A pending release pauses until it is redeployed.
  void deactivate(const std::string& id, bool force, std::string_view cause);
  /// Returns at once, with the release pending.
  void redeploy(const std::string& id, std::string_view cause);
  /// Also removes the artifacts.
  void teardown(const std::string& id, bool force, std::string_view cause);
  /// Returns when that many replicas are ready.
  void scale(const std::string& id, std::size_t replicas);
  /// Returns at once, and the record's `variant_build` tells how it goes. `force` replaces a variant of that name.
  void add_variant(const std::string& id, const std::string& name, std::string_view target, bool force);
  /// Moves a release between `deployed` and `protected`. Lifting the protection of any other release does nothing.
  void protect(const std::string& id, bool is_protected, std::string_view cause);

  std::string manifest(const std::string& id);

 private:
  std::unique_ptr<PlatformParts> parts_;
  std::string url_;
  std::function<void(Json&)> add_fields_;
};

}  // namespace slipway

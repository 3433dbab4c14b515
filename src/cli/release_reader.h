#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "cli/platform_client.h"
#include "release/database.h"

namespace slipway {

/// Reads releases from the running platform, or with none from the ledger. An id may be a name.
class ReleaseReader {
 public:
  ReleaseReader();

  bool is_live() const { return client_.has_value(); }

  /// Newest first.
  Json records();
  /// With its `history`.
  Json record(const std::string& id);
  /// As Catalog::log_after.
  Json log_after(const std::string& id, std::int64_t cursor);

 private:
  Database& ledger_for(const std::string& id);

  std::optional<PlatformClient> client_;
  std::unique_ptr<Database> ledger_;
};

}  // namespace slipway

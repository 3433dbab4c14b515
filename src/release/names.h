#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "release/database.h"

namespace slipway {

/// Which release each name points to, and which it pointed to before, as the ledger has it.
class Names {
 public:
  explicit Names(Database& ledger) : ledger_{ledger} {}

  std::optional<std::string> target(const std::string& name);
  /// Every name with its target.
  std::map<std::string, std::string> targets();
  std::vector<std::string> pointing_to(const std::string& id);

  void move(const std::string& name, const std::string& id);

  /// The latest of the name's earlier targets that is neither torn down nor failed.
  std::optional<std::string> previous(const std::string& name);
  /// Forgets the moves since the name last pointed to `id`.
  void move_back(const std::string& name, const std::string& id);

  /// The release that should take a name without being promoted, now that `changed` has been deployed or has given up.
  /// A name that has never pointed anywhere waits for its first release that may still be served. One whose release is
  /// gone for good goes to the next that is deployed.
  std::optional<std::string> heir(const std::string& name, const std::string& changed);

 private:
  Database& ledger_;
};

}  // namespace slipway

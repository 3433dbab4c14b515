#include "cli/release_reader.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/folder.h"
#include "base/quoting.h"
#include "release/adoption.h"
#include "release/catalog.h"
#include "release/home.h"
#include "release/ledger.h"
#include "release/standings.h"

namespace slipway {

ReleaseReader::ReleaseReader() : client_{PlatformClient::connect_if_running()} {
  const std::filesystem::path home = slipway_home();
  if (client_ || (!has_ledger(home) && !is_folder(home / "releases"))) return;
  ledger_ = open_ledger(home);
  Catalog catalog{*ledger_};
  adopt_shipped_folders(catalog, home);
}

Database& ReleaseReader::ledger_for(const std::string& id) {
  if (ledger_) return *ledger_;
  throw Error{Kind::not_found, "there is no release '{}': no platform has run in {}", one_line(id), slipway_home()};
}

Json ReleaseReader::records() {
  if (client_) return client_->get("/api/releases").at("releases");
  if (!ledger_) return Json::array();
  Json found = Catalog{*ledger_}.records();
  Standings standings{*ledger_};
  for (Json& each : found) standings.annotate(each);
  return found;
}

Json ReleaseReader::record(const std::string& id) {
  if (client_) return client_->get(release_path(id));
  Catalog catalog{ledger_for(id)};
  Json found = catalog.record(id);
  Standings{*ledger_}.annotate(found);
  found["history"] = catalog.history(catalog.resolve(id));
  return found;
}

Json ReleaseReader::log_after(const std::string& id, std::int64_t cursor) {
  if (client_) return client_->get(fmt::format("{}/logs?after={}", release_path(id), cursor));
  return Catalog{ledger_for(id)}.log_after(id, cursor);
}

}  // namespace slipway

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/quoting.h"
#include "base/thread_pool.h"
#include "cli/platform_flags.h"
#include "cli/release_actions.h"
#include "release/home.h"
#include "release/kserve_manifest.h"
#include "release/ledger.h"
#include "release/replicas.h"

namespace slipway {
namespace {

struct ManifestFlags {
  ReleaseFlags release;
  PlatformFlags platform;
};

std::string manifest_from_ledger(const std::string& id_or_name, const ClusterOptions& cluster) {
  if (!has_ledger(slipway_home())) {
    throw Error{Kind::not_found, "there is no release '{}': no platform has run in {}", one_line(id_or_name),
                slipway_home()};
  }
  const std::unique_ptr<Database> ledger = open_ledger(slipway_home());
  Catalog catalog{*ledger};
  const std::string id = catalog.resolve(id_or_name);
  PlatformOptions options{.threads = available_cores()};
  if (const Json engine = catalog.facts(id).value("engine", Json{}); engine.is_string()) {
    options.engine = engine.get<std::string>();
  }
  return kserve_manifest(recorded_deployment(catalog, id, options), cluster, cluster_platform_id(*ledger));
}

std::string release_manifest(const ManifestFlags& flags) {
  const ClusterOptions cluster = cluster_options(flags.platform);
  if (cluster == ClusterOptions{}) {
    if (std::optional<PlatformClient> client = PlatformClient::connect_if_running()) {
      return client->get(release_path(flags.release.id) + "/manifest").at("manifest").get<std::string>();
    }
  }
  return manifest_from_ledger(flags.release.id, cluster);
}

}  // namespace

void define_manifest(Command& command) {
  auto& flags = command.state<ManifestFlags>();
  command.summary = "Print what a cluster is given to run a release; with any cluster flag, always KServe's YAML";
  add_release_flags(command, flags.release);
  add_cluster_flags(command, flags.platform);
  command.action = [&flags] {
    const std::string text = release_manifest(flags);
    if (flags.release.json) {
      print_json({{"manifest", text}});
    } else {
      print_text(text);
    }
    return 0;
  };
}

}  // namespace slipway

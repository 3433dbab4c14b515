#include "release/cluster.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "release/artifact_store.h"
#include "release/ledger.h"

namespace slipway {

ReplicaResources replica_resources(const Deployment& deployment, const ClusterOptions& options) {
  const auto whole_mib = [](std::uint64_t bytes) { return (bytes + (1U << 20U) - 1) >> 20U; };
  const std::uint64_t weights_mib = whole_mib(deployment.artifact_bytes + deployment.reward_bytes);
  // The mapped file, the engine's packed copy of it, and room for a KV cache that grows with the model.
  const std::uint64_t needed_mib = 256 + 2 * weights_mib + std::min<std::uint64_t>(8 * weights_mib, 2048);
  return {.cores = options.cores.value_or(deployment.threads),
          .memory_mib = options.memory_bytes.transform(whole_mib).value_or(needed_mib),
          .disk_mib = 256 + weights_mib,
          .gpus = options.gpus.value_or(0)};
}

std::string cluster_platform_id(Database& ledger) { return ledger_secret(ledger, "platform id").substr(0, 16); }

std::string cluster_name(std::string_view platform_id, std::string_view deployment_id) {
  std::string name;
  for (const unsigned char letter : deployment_id) {
    if (letter < 128 && std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.empty() || name.front() < 'a') name.insert(0, "m-");
  // KServe makes NAME-predictor-NAMESPACE one label of a host name, which may have 63 characters.
  name = name.substr(0, 23);
  if (!name.ends_with('-')) name += '-';
  return name + sha256_of(fmt::format("{}/{}", platform_id, deployment_id)).substr(0, 8);
}

void require_fit_for_cluster(const Deployment& deployment) {
  for (const std::string& address : {deployment.artifact, deployment.reward.value_or(deployment.artifact)}) {
    if (is_in_s3(address)) continue;
    throw Error{Kind::bad_input, "{} is on this machine alone, and a cluster's replicas read from S3; ship it again",
                address};
  }
  const std::string_view engine = deployment.engine;
  if (engine.contains('@') && engine.find('@') < engine.find('/', engine.find("://") + 3)) {
    throw Error{Kind::bad_input,
                "the engine's address holds a login, which the cluster would show; give it SLIPWAY_ENGINE_API_KEY"};
  }
}

std::vector<std::string> cluster_serve_arguments(Deployment deployment, std::size_t threads) {
  deployment.threads = threads;
  if (deployment.config.empty()) return serve_arguments(deployment);
  // Nomad composes accents with their letters, and Kubernetes refuses characters such as DEL.
  const std::string ascii = parse_json(deployment.config, "the config").dump(-1, ' ', true);
  deployment.config.clear();
  for (const char letter : ascii) {
    // In JSON each of these can only be inside a string.
    const bool is_sign = letter == '$' || letter == '%' || (letter == '{' && deployment.config.ends_with('{'));
    deployment.config += is_sign ? fmt::format("\\u{:04x}", static_cast<int>(letter)) : std::string{letter};
  }
  return serve_arguments(deployment);
}

std::string replica_url(std::string_view address, std::int64_t port) {
  if (address.contains(':')) return fmt::format("http://[{}]:{}", address, port);
  return fmt::format("http://{}:{}", address, port);
}

}  // namespace slipway

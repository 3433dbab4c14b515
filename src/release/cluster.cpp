#include "release/cluster.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/hash.h"
#include "release/artifact_store.h"
#include "release/ledger.h"

namespace slipway {

ReplicaResources replica_resources(const Deployment& deployment, const ClusterOptions& options) {
  const auto whole_mib = [](std::uint64_t bytes) { return (bytes + (1U << 20U) - 1) >> 20U; };
  const std::uint64_t weights_mib = whole_mib(deployment.artifact_bytes + deployment.reward_bytes);
  // The mapped file, the engine's packed copy of it, and a KV cache that grows with the model up to its default limit.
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
  name = name.substr(0, 31);
  if (!name.ends_with('-')) name += '-';
  Hasher hasher;
  hasher.update(fmt::format("{}/{}", platform_id, deployment_id));
  return name + hasher.finish().substr(0, 8);
}

void require_shared_artifacts(const Deployment& deployment) {
  for (const std::string& address : {deployment.artifact, deployment.reward.value_or(deployment.artifact)}) {
    if (is_in_s3(address)) continue;
    throw Error{Kind::bad_input, "{} is on this machine alone, and a cluster's replicas read from S3; ship it again",
                address};
  }
}

}  // namespace slipway

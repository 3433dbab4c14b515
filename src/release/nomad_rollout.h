#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "release/cluster.h"
#include "release/nomad_api.h"

namespace slipway {

/// The root URLs of a job's replicas, healthy or not, by allocation.
std::map<std::string, std::string> nomad_endpoints(NomadApi& api, const std::string& job);

/// A job as it has just been registered.
struct NomadRollout {
  std::string job;
  std::int64_t version = 0;
  std::int64_t index = 0;  ///< Allocations that Nomad made before this are not the rollout's doing.
  std::size_t limit_s = 0;
};

/// Logs what Nomad does, until the job has its number of replicas and each has answered the platform's key. Throws
/// Nomad's reason when a new replica has used up its restarts, or the time has run out.
void wait_for_rollout(NomadApi& api, const NomadRollout& rollout, const Deployment& deployment,
                      const DeployWatch& watch);

}  // namespace slipway

#pragma once

#include <memory>
#include <string>

#include "release/cluster.h"
#include "release/deployer.h"

namespace slipway {

/// Runs each deployment as an InferenceService in the cluster of the user's kubeconfig, where it outlives this process.
std::unique_ptr<Deployer> make_kserve_deployer(ClusterOptions options, std::string platform_id);

}  // namespace slipway

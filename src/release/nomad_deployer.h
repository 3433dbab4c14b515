#pragma once

#include <memory>
#include <string>

#include "release/cluster.h"

namespace slipway {

/// Runs each deployment as a Nomad job, which outlasts the platform.
std::unique_ptr<Deployer> make_nomad_deployer(const ClusterOptions& options, const std::string& platform_id);

}  // namespace slipway

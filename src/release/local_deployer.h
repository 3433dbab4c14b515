#pragma once

#include <memory>

#include "release/deployer.h"

namespace slipway {

/// Runs each replica as a supervised child of this process. A deployment's replicas share its threads.
std::unique_ptr<Deployer> make_local_deployer(const std::string& platform_id);

}  // namespace slipway

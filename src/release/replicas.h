#pragma once

#include <string>

#include "release/platform_parts.h"

/// A release's replicas, through the deployer and the router.
namespace slipway {

/// As the ledger has it now. Throws bad_input unless the model is in the store.
Deployment deployment_of(PlatformParts& parts, const std::string& id);
/// The same with no platform running, and so without a key.
Deployment recorded_deployment(Catalog& catalog, const std::string& id, const PlatformOptions& options);

/// Runs `deployment`, with its messages in the log of the release `id`. Throws Kind::interrupted.
void run_deployment(PlatformParts& parts, const std::string& id, const Deployment& deployment);

/// Returns when the release has as many ready replicas as its record says.
void start_replicas(PlatformParts& parts, const std::string& id);

void route_to_replicas(PlatformParts& parts, const std::string& id, Router::Audience audience);

/// Lets the requests under way end first.
void stop_replicas(PlatformParts& parts, const std::string& id);

}  // namespace slipway

#pragma once

#include <future>
#include <string>

#include "release/platform_parts.h"

/// A release's long work, as tasks whose key is its id. All of it can be cut off at any point and started again.
namespace slipway {

/// Takes a pending release through its unfinished stages, to `deployed` or `failed`, and starts its background stages.
/// One that has been served before and cannot be deployed now becomes `inactive`. The future throws if it is cancelled.
std::shared_future<void> start_stages(PlatformParts& parts, const std::string& id);

/// Gives a release that the ledger has as serving its replicas again, and starts its unfinished background stages.
void start_restoring(PlatformParts& parts, const std::string& id);

}  // namespace slipway

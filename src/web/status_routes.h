#pragma once

#include "release/platform_options.h"
#include "web/api.h"
#include "web/gatekeeper.h"
#include "web/platform_metrics.h"

namespace slipway {

/// The routes about the platform itself: /health, /metrics, /api/me and /api/shutdown.
void add_status_routes(Api& api, const Gatekeeper& gatekeeper, const PlatformMetrics& metrics,
                       const PlatformOptions& options);

}  // namespace slipway

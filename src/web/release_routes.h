#pragma once

#include "release/platform.h"
#include "web/api.h"

namespace slipway {

/// /api/releases and all under it.
void add_release_routes(Api& api, Platform& platform);

}  // namespace slipway

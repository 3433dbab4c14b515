#pragma once

#include "web/api.h"

namespace slipway {

/// Adds /openapi.json, which describes the routes that `api` has so far. Their paths, methods and access come from the
/// routes themselves, and the rest from assets/openapi.yaml.
void add_openapi_route(Api& api);

}  // namespace slipway

#pragma once

#include "release/foreground_ship.h"
#include "release/router.h"
#include "web/api.h"

namespace slipway {

/// The routes that the platform shares with `slipway serve`, for every release that the router has, by id or by name.
void add_proxy_routes(Api& api, Router& router, const ForegroundShip& ship);

}  // namespace slipway

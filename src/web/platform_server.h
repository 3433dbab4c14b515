#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "release/foreground_ship.h"
#include "release/platform_address.h"
#include "release/platform_options.h"
#include "web/gatekeeper.h"

namespace slipway {

struct PlatformServerOptions {
  PlatformOptions platform;
  AccessOptions access;
  std::uint16_t port = 0;
  bool for_ship = false;  ///< It is started by a `ship` that stays in the foreground.
};

/// Throws bad_input for what run_platform() would refuse in the options and the home's keys, having made nothing.
void check_options(const PlatformServerOptions& options);

struct RunningPlatform {
  std::string url;  ///< With the host that it listens on.
  PlatformAddress address;
  ForegroundShip& ship;
};

/// Runs the platform until SIGINT, SIGTERM or `slipway down`. It answers requests while `on_ready` runs, and stops if
/// that throws.
void run_platform(const PlatformServerOptions& options, const std::function<void(const RunningPlatform&)>& on_ready);

}  // namespace slipway

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "release/platform_address.h"
#include "release/platform_options.h"
#include "web/gatekeeper.h"

namespace slipway {

struct PlatformServerOptions {
  PlatformOptions platform;
  AccessOptions access;
  std::uint16_t port = 0;
};

/// Throws bad_input for what run_platform() would refuse in the options and the home's keys, having made nothing.
void check_options(const PlatformServerOptions& options);

/// Runs the platform until SIGINT, SIGTERM or `slipway down`. It answers requests while `on_ready` runs, and stops if
/// that throws. `url` has the host that it listens on.
void run_platform(const PlatformServerOptions& options,
                  const std::function<void(const std::string& url, const PlatformAddress& address)>& on_ready);

}  // namespace slipway

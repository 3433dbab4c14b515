#pragma once

#include "cli/platform_flags.h"
#include "release/platform_address.h"

namespace slipway {

/// Starts `slipway up` as a process that outlives this one and its terminal, with its output in HOME/platform.log.
/// Returns when it answers, and throws its error if it ends first.
PlatformAddress start_in_background(const PlatformFlags& flags);

}  // namespace slipway

#pragma once

#include "base/wait.h"
#include "release/router.h"

namespace slipway {

/// Background work calls this before each step. It waits while clients' requests are under way, but at most
/// `longest_s`, so that traffic that never pauses cannot stop the work. Throws Kind::interrupted.
inline void yield_to_clients(const Router& router, double longest_s = 30) {
  throw_if_interrupted();
  for (const Stopwatch waited; router.live_requests() > 0 && waited.seconds() < longest_s;) {
    sleep_unless_interrupted(0.02);
  }
}

}  // namespace slipway

#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/interrupt.h"
#include "base/progress.h"

namespace slipway {

/// Throws Kind::interrupted soon after a signal.
inline void sleep_unless_interrupted(double seconds) {
  for (const Stopwatch slept; slept.seconds() < seconds && !interrupted();) {
    std::this_thread::sleep_for(std::chrono::duration<double>{std::min(0.05, seconds - slept.seconds())});
  }
  throw_if_interrupted();
}

}  // namespace slipway

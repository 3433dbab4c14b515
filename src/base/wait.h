#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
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

/// Whether the whole time passed. It does not heed signals.
inline bool pause_unless_stopped(const std::stop_token& stop, double seconds) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, std::chrono::duration<double>{seconds}, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace slipway

#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/error.h"

/// For threads that work on while the server drains, and so must not heed signals.
namespace slipway {

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error{Kind::interrupted, "cancelled"};
}

/// Whether the whole time passed.
inline bool pause_unless_stopped(const std::stop_token& stop, double seconds) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, std::chrono::duration<double>{seconds}, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace slipway

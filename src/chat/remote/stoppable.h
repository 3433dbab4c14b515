#pragma once

#include <stop_token>

#include "base/error.h"

/// For threads that work on while the server drains, and so must not heed signals.
namespace slipway {

inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error{Kind::interrupted, "cancelled"};
}

}  // namespace slipway

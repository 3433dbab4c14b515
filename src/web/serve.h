#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/scheduler.h"

namespace slipway {

struct ServeOptions {
  std::string source;
  std::string name;
  std::string host;
  std::uint16_t port = 0;
  std::string api_key;
  SchedulerOptions engine;
};

/// Throws bad_input for what serve() would refuse in the options alone, so that a caller can ask before long work.
void check_options(const ServeOptions& options);

/// Serves one model until SIGINT or SIGTERM, and calls `on_ready` once it can answer.
void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& on_ready);

}  // namespace slipway

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "chat/engine_choice.h"
#include "chat/settings.h"
#include "convert/source.h"

namespace slipway {

struct ServeOptions {
  std::string source;
  SourceOptions source_options;
  std::string name;
  std::string host;
  std::uint16_t port = 0;
  std::string api_key;
  EngineChoice engine;
  ChatSettings chat;
  std::optional<std::string> reward;  ///< A SOURCE.
  /// How long running requests get after a signal. Kubernetes kills after 30 s.
  std::chrono::seconds drain_timeout{25};
  bool reports_cached_tokens = false;
};

/// Throws bad_input for what serve() would refuse in the options alone, so that a caller can ask before long work.
void check_options(const ServeOptions& options);

/// Serves one model until SIGINT or SIGTERM, and calls `on_ready` once it can answer.
void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& on_ready);

}  // namespace slipway

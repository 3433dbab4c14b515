#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/http_client.h"

namespace slipway {

inline constexpr const char* engine_key_variable = "SLIPWAY_ENGINE_API_KEY";

/// Where an outside engine listens.
struct EngineEndpoint {
  std::string root;           ///< With no "/v1".
  std::string authorization;  ///< The header's value, or empty.

  bool operator==(const EngineEndpoint&) const = default;

  /// A POST if there is a body.
  ClientRequest request(std::string_view path, std::string body = {}) const;
};

/// An OpenAI-compatible server that generates for us. Safe to use from many threads.
class EngineServer {
 public:
  virtual ~EngineServer() = default;

  virtual EngineEndpoint endpoint() const = 0;
  virtual bool is_up() const = 0;

  /// Waits for what replaces an endpoint that has stopped answering, if anything will.
  virtual std::optional<EngineEndpoint> replacement(const EngineEndpoint& failed,
                                                    const std::function<void()>& throw_if_cancelled) const = 0;
};

}  // namespace slipway

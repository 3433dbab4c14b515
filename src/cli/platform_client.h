#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "release/platform_address.h"
#include "release/replica_connection.h"

namespace slipway {

/// Calls the platform of this SLIPWAY_HOME as its local admin, never through a proxy.
class PlatformClient {
 public:
  explicit PlatformClient(const PlatformAddress& address);

  /// Throws, saying how to start one, if none is running.
  static PlatformClient connect();
  static std::optional<PlatformClient> connect_if_running();

  const std::string& url() const { return url_; }

  /// Both wait for as long as the platform works on it. They throw its error, of the kind that it had there.
  Json get(std::string_view path);
  Json post(std::string_view path, const Json& body);

 private:
  Json call(std::string_view path, std::string_view body);

  std::string url_;
  std::unique_ptr<ReplicaConnection> connection_;
};

/// "/api/releases/ID", for an id or a name.
std::string release_path(std::string_view id);

}  // namespace slipway

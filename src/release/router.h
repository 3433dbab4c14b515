#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace slipway {

/// Sends requests to healthy replicas. Safe to use from many threads.
class Router {
 public:
  /// Asked a few times a second, from the router's own thread. If it throws, the last answer stands.
  using Endpoints = std::function<std::vector<std::string>()>;

  explicit Router(std::string replica_key);
  ~Router();

  /// Opens a release to traffic, having probed its replicas once.
  void add(const std::string& id, Endpoints endpoints);
  /// Takes no more requests for it, and returns when those under way have ended, or after a grace period.
  void remove(const std::string& id);
  /// From now on requests for `name` go to the release `id`, or nowhere.
  void point(const std::string& name, const std::optional<std::string>& id);

  /// The platform's own request to a release, as for a battle or a score. Throws the replica's error.
  Json ask(const std::string& id, std::string_view path, const Json& body);

  /// Clients' requests under way, to any release. Background work waits while there are some.
  std::size_t live_requests() const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace slipway

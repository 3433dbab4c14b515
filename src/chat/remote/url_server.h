#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "chat/remote/engine_server.h"

namespace slipway {

/// A server that someone else runs. Its key comes from the environment.
class UrlServer final : public EngineServer {
 public:
  /// `url` is the root, with or without "/v1". Waits while the server says that it is loading, and throws if it cannot
  /// be reached or refuses the key.
  explicit UrlServer(std::string url);

  EngineEndpoint endpoint() const override { return endpoint_; }
  /// As of a second or so ago.
  bool is_up() const override { return up_; }
  std::optional<EngineEndpoint> replacement(const EngineEndpoint& /*failed*/,
                                            const std::function<void()>& /*throw_if_cancelled*/) const override {
    return std::nullopt;
  }

 private:
  void watch(const std::stop_token& stop);

  EngineEndpoint endpoint_;
  std::atomic<bool> up_{true};
  std::jthread watcher_;
};

}  // namespace slipway

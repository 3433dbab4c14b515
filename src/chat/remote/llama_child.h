#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "chat/remote/engine_server.h"
#include "chat/remote/llama_command.h"

namespace slipway {

/// llama-server on a loopback port, with a key that only we know. It is started again whenever it ends, and it ends
/// with this object or this process.
class LlamaChild final : public EngineServer {
 public:
  /// Returns once it answers. Throws if it ends first.
  explicit LlamaChild(LlamaCommand command);

  EngineEndpoint endpoint() const override;
  bool is_up() const override;
  std::optional<EngineEndpoint> replacement(const EngineEndpoint& failed,
                                            const std::function<void()>& throw_if_cancelled) const override;

 private:
  void supervise(const std::stop_token& stop);
  /// One life of the child. Returns how it ended.
  std::string run_once(const std::stop_token& stop);
  void announce(const EngineEndpoint& ready);

  LlamaCommand command_;
  mutable std::mutex mutex_;
  EngineEndpoint endpoint_;  ///< The last that was ready.
  bool up_ = false;
  std::promise<void> first_start_;
  std::jthread supervisor_;
};

}  // namespace slipway

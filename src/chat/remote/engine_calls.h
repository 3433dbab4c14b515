#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/field.h"
#include "chat/remote/engine_server.h"

namespace slipway {

/// The requests that are with an outside engine. One waits until the engine has sent something for it.
struct EngineTraffic {
  std::size_t max_waiting = 0;
  std::atomic<std::size_t> waiting{0};
  std::atomic<std::size_t> running{0};
};

struct EngineEvent {
  std::size_t call = 0;
  /// A server-sent event, or a whole reply. A call's last event has none.
  std::optional<Field> document;
  /// Why the call ended early. What the engine refused is bad_input, and an engine that is away is interrupted.
  std::exception_ptr failure;
};

/// The POSTs that one request needs, which run side by side and are read by one thread. Destroying it hangs up on them.
class EngineCalls {
 public:
  /// Throws overloaded if too many requests are waiting.
  EngineCalls(const EngineServer& server, EngineTraffic& traffic);
  EngineCalls(const EngineCalls&) = delete;
  EngineCalls& operator=(const EngineCalls&) = delete;
  ~EngineCalls();

  /// Returns the call's number at once.
  std::size_t post(std::string path, std::string body);

  /// Some more of its events may still come.
  void hang_up(std::size_t call) { threads_.at(call).request_stop(); }

  /// Nothing if `timeout` passes.
  std::optional<EngineEvent> next(std::chrono::milliseconds timeout);

 private:
  void run(std::size_t call, const std::string& path, const std::string& body, const std::stop_token& stop);
  void deliver(EngineEvent event);

  const EngineServer& server_;
  EngineTraffic& traffic_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<EngineEvent> events_;
  bool running_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace slipway

#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/task_scope.h"
#include "release/deployer.h"

namespace slipway {

/// `slipway serve` as a child on a free loopback port, which ends with this object or this process. Once it has been
/// ready, it is started again whenever it dies, after a pause that grows while it keeps dying.
class SupervisedReplica {
 public:
  /// Returns at once. `log` gets the server's messages.
  SupervisedReplica(Deployment deployment, std::size_t number, TaskScope::Log log);

  /// "http://127.0.0.1:PORT", or nothing while it is down.
  std::optional<std::string> url() const;

  /// Throws the reason if the server ended before it was ever ready.
  void throw_if_failed() const;

  /// Begins to stop it, which the destructor waits for.
  void request_stop() { thread_.request_stop(); }

 private:
  void supervise(const std::stop_token& stop);
  /// Runs the server once, and returns how it ended, or nothing if it was told to stop.
  std::optional<Error> run_server(const std::stop_token& stop);
  void set_url(std::optional<std::string> url);

  const Deployment deployment_;
  const std::size_t number_;
  const TaskScope::Log log_;
  bool was_ready_ = false;

  mutable std::mutex mutex_;
  std::optional<std::string> url_;
  std::optional<Error> failure_;

  std::jthread thread_;  ///< The child dies with the thread that started it, so each has one of its own.
};

}  // namespace slipway

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "release/replica_connection.h"

namespace slipway {

/// The router's side of one replica: its health, probed from a thread of its own so that a silent replica delays no
/// other, and its idle connections. Safe to use from many threads.
class RoutedReplica {
 public:
  RoutedReplica(std::string url, std::string key);

  const std::string& url() const { return url_; }
  bool is_healthy() const { return healthy_; }
  /// Several probes in a row had no answer at all, so a request that waits for it has no hope either.
  bool is_silent() const;
  void wait_for_first_probe() const { probed_.wait(false); }

  /// As its /v1/models gives it. It is asked until it has answered once.
  std::optional<std::int64_t> context_length();

  /// Until its next good probe.
  void mark_unhealthy() { healthy_ = false; }

  std::unique_ptr<ReplicaConnection> take_connection();
  /// Only one whose reply has been read to its end.
  void give_back(std::unique_ptr<ReplicaConnection> connection);

  /// The body of a 200 that came within a few seconds.
  std::optional<std::string> get(std::string_view path, const std::stop_token& stop = {});

 private:
  void keep_probing(const std::stop_token& stop);

  std::string url_;
  std::string key_;
  std::atomic<bool> healthy_{false};
  std::atomic<bool> probed_{false};
  std::atomic<int> unanswered_{0};
  std::atomic<std::int64_t> context_length_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<ReplicaConnection>> idle_;
  std::jthread prober_;
};

}  // namespace slipway

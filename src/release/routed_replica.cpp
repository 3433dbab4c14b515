#include "release/routed_replica.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "base/progress.h"
#include "base/wait.h"

namespace slipway {
namespace {

constexpr double probe_timeout_s = 4;
constexpr double healthy_probe_interval_s = 0.5;
constexpr double unhealthy_probe_interval_s = 0.1;
constexpr int unanswered_until_silent = 3;
constexpr std::size_t max_idle_connections = 64;

}  // namespace

RoutedReplica::RoutedReplica(std::string url, std::string key)
    : url_{std::move(url)},
      key_{std::move(key)},
      prober_{[this](const std::stop_token& stop) { keep_probing(stop); }} {}

bool RoutedReplica::is_silent() const { return unanswered_ >= unanswered_until_silent; }

std::optional<std::int64_t> RoutedReplica::context_length() {
  try {
    if (context_length_ == 0) {
      const std::vector<Field> models = Field::parse("", get("/v1/models").value_or("{}"))["data"].items();
      if (models.empty()) return std::nullopt;
      context_length_ = models.front()["max_model_len"].integer();
    }
    return context_length_.load();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::unique_ptr<ReplicaConnection> RoutedReplica::take_connection() {
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
    std::unique_ptr<ReplicaConnection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  return std::make_unique<ReplicaConnection>(url_, key_);
}

void RoutedReplica::give_back(std::unique_ptr<ReplicaConnection> connection) {
  const std::scoped_lock lock{mutex_};
  if (idle_.size() < max_idle_connections) idle_.push_back(std::move(connection));
}

std::optional<std::string> RoutedReplica::get(std::string_view path, const std::stop_token& stop) {
  const Stopwatch waited;
  const auto watch = [&] {
    if (stop.stop_requested()) throw ReplicaLost{"no longer wanted", true};
    if (waited.seconds() < probe_timeout_s) return;
    ++unanswered_;
    throw ReplicaLost{"no answer", true};
  };
  try {
    std::unique_ptr<ReplicaConnection> connection = take_connection();
    std::string body;
    connection->send(path, "");
    while (connection->read(body, watch)) watch();
    unanswered_ = 0;
    const bool succeeded = connection->status() == 200;
    give_back(std::move(connection));
    if (succeeded) return body;
  } catch (const ReplicaLost&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void RoutedReplica::keep_probing(const std::stop_token& stop) {
  do {
    healthy_ = get("/health", stop).has_value();
    probed_ = true;
    probed_.notify_all();
  } while (pause_unless_stopped(stop, healthy_ ? healthy_probe_interval_s : unhealthy_probe_interval_s));
}

}  // namespace slipway

#include "release/router.h"

#include <nlohmann/json.hpp>

#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "base/interrupt.h"
#include "base/progress.h"
#include "release/remote_error.h"
#include "release/routing_table.h"

namespace slipway {
namespace {

/// A request that kills whichever replica takes it must not take them all down.
constexpr int max_lost_replicas = 3;

/// One try of a request on one replica.
class RoutedExchange {
 public:
  RoutedExchange(std::unique_ptr<RoutingTable::Seat> seat, Router::Watch watch)
      : seat_{std::move(seat)}, watch_{std::move(watch)} {}

  /// Waits for the whole reply, or for a stream's first lines. Returns whether there is more. Throws ReplicaLost.
  bool begin(std::string_view path, std::string_view body, RoutedReply& reply) {
    connection_ = seat_->replica().take_connection();
    connection_->send(path, body);
    read();
    reply.status = connection_->status();
    reply.content_type = connection_->content_type();
    // The one is starting or stopping, and the other is not ours: its port has gone to another program.
    if (reply.status == 503 || reply.status == 401) lose({fmt::format("HTTP {}", reply.status), false});
    // No replica says this. A cluster's ingress does, when it has lost the pod that had the request.
    if (reply.status == 502) lose({"HTTP 502", true});
    const bool is_stream = reply.content_type.starts_with("text/event-stream");
    while (!is_stream && !ended_) read();
    reply.body = next_lines().value_or("");
    return is_stream;
  }

  std::optional<std::string> next_lines() {
    while (!ended_ && !unsent_.contains('\n')) read();
    if (ended_ && connection_) seat_->replica().give_back(std::move(connection_));
    if (unsent_.empty()) return std::nullopt;
    std::string lines = unsent_.substr(0, ended_ ? unsent_.size() : unsent_.rfind('\n') + 1);
    unsent_.erase(0, lines.size());
    return lines;
  }

 private:
  [[noreturn]] void lose(const ReplicaLost& loss) {
    seat_->replica().mark_unhealthy();
    throw loss;
  }

  void read() {
    const auto watch = [this] {
      watch_();
      if (seat_->replica().is_silent()) throw ReplicaLost{"it has stopped answering", true};
    };
    try {
      ended_ = !connection_->read(unsent_, watch);
    } catch (const ReplicaLost& loss) {
      lose(loss);
    }
  }

  std::unique_ptr<RoutingTable::Seat> seat_;
  Router::Watch watch_;
  std::unique_ptr<ReplicaConnection> connection_;
  std::string unsent_;
  bool ended_ = false;
};

RoutedReply try_placement(RoutingTable::Placement placement, std::string_view path, std::string_view body,
                          const Router::Watch& watch) {
  RoutedReply reply{.release = placement.id, .model = placement.model, .replica = placement.seat->number()};
  const auto exchange = std::make_shared<RoutedExchange>(std::move(placement.seat), watch);
  if (!exchange->begin(path, body, reply)) return reply;
  reply.more = [exchange, id = placement.id] {
    try {
      return exchange->next_lines();
    } catch (const ReplicaLost& loss) {
      throw NoReplica{
          fmt::format("a replica of {} was lost in the middle of its reply ({}); ask again", id, loss.what())};
    }
  };
  return reply;
}

}  // namespace

Router::Router(std::string replica_key, double patience_s)
    : table_{std::make_unique<RoutingTable>(std::move(replica_key))}, patience_s_{patience_s} {}

Router::~Router() = default;

void Router::add(const std::string& id, Endpoints endpoints, Audience audience) {
  table_->add(id, std::move(endpoints), audience);
}

void Router::remove(const std::string& id) { table_->remove(id); }
void Router::point(const std::string& name, const std::optional<std::string>& id) { table_->point(name, id); }
std::vector<RoutedRelease> Router::releases() const { return table_->releases(); }

RoutedReply Router::route(const std::optional<std::string>& model, Audience asker, std::string_view path, Json body,
                          const Watch& watch) {
  const PrefixMarks marks = prefix_marks(body);
  std::set<std::size_t> full;
  std::optional<RoutedReply> refusal;
  int lost = 0;
  for (Stopwatch waited;; watch()) {
    RoutingTable::Placement placement = table_->place(model, asker, marks, full);
    const std::string id = placement.id;
    if (!placement.seat && refusal) return std::move(*refusal);
    if (placement.seat) {
      body["model"] = id;
      try {
        RoutedReply reply = try_placement(std::move(placement), path, dump_json(body), watch);
        if (reply.status != http_status(Kind::overloaded)) return reply;
        full.insert(reply.replica);
        refusal = std::move(reply);
        continue;
      } catch (const ReplicaLost& loss) {
        if (loss.was_reached) waited = {};
        if (loss.was_reached && ++lost == max_lost_replicas) {
          throw NoReplica{
              fmt::format("{} replicas of {} were lost while they had this request ({}); see `slipway logs {}`", lost,
                          id, loss.what(), id)};
        }
        ++retries_;
      }
    }
    if (waited.seconds() >= patience_s_) {
      throw NoReplica{fmt::format("{0} has had no healthy replica for {1} s; see `slipway logs {0}`", id, patience_s_)};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

RoutedReply Router::forward(const std::optional<std::string>& model, std::string_view path, Json body,
                            const Watch& watch) {
  ++live_requests_;
  const std::shared_ptr<void> counted{nullptr, [this](void* /*none*/) { --live_requests_; }};
  // A stream keeps its watch, and so stays counted.
  return route(model, Audience::clients, path, std::move(body), [watch, counted] { watch(); });
}

Json Router::ask(const std::string& id, std::string_view path, const Json& body, const Watch& watch) {
  const RoutedReply reply = route(id, Audience::platform, path, body, [&watch] {
    throw_if_interrupted();
    if (watch) watch();
  });
  if (reply.status != 200) throw remote_error(reply.status, reply.body);
  return parse_json(reply.body, fmt::format("the reply of {}", id));
}

}  // namespace slipway

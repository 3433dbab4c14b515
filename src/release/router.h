#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace slipway {

class RoutedReplica;
class RoutingTable;

/// A release has no replica that can answer, or lost the one that was answering.
class NoReplica : public Error {
 public:
  explicit NoReplica(std::string_view message) : Error{Kind::environment, "{}", message} {}
};

/// A release that is open to clients.
struct RoutedRelease {
  struct Replica {
    std::size_t number = 0;  ///< Unique while the platform runs. Clients see it in place of an address.
    std::size_t load = 0;
    std::shared_ptr<RoutedReplica> server;
  };

  std::string id;
  std::int64_t opened = 0;  ///< In Unix time.
  std::vector<std::string> names;
  std::vector<Replica> replicas;
};

/// A replica's reply, of any status.
struct RoutedReply {
  std::string release;
  std::string model;  ///< What the client asked for, or else the release's name.
  std::size_t replica = 0;
  int status = 0;
  std::string content_type;
  std::string body;  ///< All of it, or a stream's first lines.
  /// Set for a stream: waits for its next whole lines, and gives nothing at its end. Throws NoReplica. Dropping it
  /// early cancels the request.
  std::function<std::optional<std::string>()> more;
};

/// Sends requests to healthy replicas. Safe to use from many threads.
class Router {
 public:
  /// Asked a few times a second, from the router's own thread. If it throws, the last answer stands.
  using Endpoints = std::function<std::vector<std::string>()>;
  /// Called at least ten times a second while a request waits. It cancels the request by throwing.
  using Watch = std::function<void()>;

  enum class Audience {
    platform,  ///< Only ask() reaches it.
    clients,
  };

  /// A request waits `patience_s` for a release with no healthy replica to get one.
  explicit Router(std::string replica_key, double patience_s = 30);
  ~Router();

  /// Opens a release to traffic, having probed its replicas once. Adding it again replaces what was said before.
  void add(const std::string& id, Endpoints endpoints, Audience audience = Audience::clients);
  /// Takes no more requests for it, and returns when those under way have ended, or after a grace period.
  void remove(const std::string& id);
  /// From now on requests for `name` go to the release `id`, or nowhere.
  void point(const std::string& name, const std::optional<std::string>& id);

  std::vector<RoutedRelease> releases() const;

  /// A client's request, to an id, to a name, or with neither to the only model. Until there is something to pass on,
  /// a replica that fails or is full is replaced by another. Throws not_found, bad_input or NoReplica.
  RoutedReply forward(const std::optional<std::string>& model, std::string_view path, Json body, const Watch& watch);

  /// The platform's own request to a release, as for a battle or a score. Throws the replica's error, and
  /// Kind::interrupted.
  Json ask(const std::string& id, std::string_view path, const Json& body, const Watch& watch = {});

  /// Clients' requests under way, to any release. Background work waits while there are some.
  std::size_t live_requests() const { return live_requests_; }
  /// How often a request has been sent again.
  std::uint64_t retries() const { return retries_; }

 private:
  RoutedReply route(const std::optional<std::string>& model, Audience asker, std::string_view path, Json body,
                    const Watch& watch);

  std::unique_ptr<RoutingTable> table_;
  double patience_s_;
  std::atomic<std::size_t> live_requests_{0};
  std::atomic<std::uint64_t> retries_{0};
};

}  // namespace slipway

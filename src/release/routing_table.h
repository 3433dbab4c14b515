#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "release/affinity.h"
#include "release/routed_replica.h"
#include "release/router.h"

namespace slipway {

/// Which replicas each release has, which release each name points to, and who is busy with what. Safe to use from
/// many threads.
class RoutingTable {
 public:
  struct Member;
  struct Release;

  /// A request's place on a replica, which counts as load for as long as it lives.
  class Seat {
   public:
    Seat(std::shared_ptr<Member> member, std::shared_ptr<std::atomic<std::size_t>> running);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    RoutedReplica& replica() const;
    std::size_t number() const;

   private:
    std::shared_ptr<Member> member_;
    std::shared_ptr<std::atomic<std::size_t>> running_;
  };

  struct Placement {
    std::string id;
    std::string model;           ///< What was asked for, or else the release's name.
    std::unique_ptr<Seat> seat;  ///< Null if no replica can take the request now.
  };

  explicit RoutingTable(std::string replica_key);
  ~RoutingTable();

  /// As Router's.
  void add(const std::string& id, Router::Endpoints endpoints, Router::Audience audience);
  void remove(const std::string& id);
  void point(const std::string& name, const std::optional<std::string>& id);
  std::vector<RoutedRelease> releases() const;

  /// Seats a request on a healthy replica whose number is not among `passed_over`. Throws if `model` leads nowhere.
  Placement place(const std::optional<std::string>& model, Router::Audience asker, const PrefixMarks& marks,
                  const std::set<std::size_t>& passed_over);

 private:
  void refresh(Release& release, const Router::Endpoints& endpoints);
  std::string only_model() const;
  bool is_open(const std::string& id) const;

  std::string replica_key_;
  mutable std::mutex mutex_;
  std::uint64_t turns_ = 0;
  std::atomic<std::size_t> replicas_seen_{0};
  std::map<std::string, std::string> names_;
  std::map<std::string, std::unique_ptr<Release>> releases_;
};

}  // namespace slipway

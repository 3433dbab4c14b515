#include "release/routing_table.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "base/wait.h"

namespace slipway {
namespace {

constexpr double endpoints_interval_s = 0.2;
constexpr double removal_grace_s = 30;

}  // namespace

struct RoutingTable::Member {
  Member(std::string url, std::string key, std::size_t ordinal)
      : replica{std::move(url), std::move(key)}, number{ordinal} {}

  RoutedReplica replica;
  std::size_t number;
  std::atomic<std::size_t> load{0};
  std::uint64_t last_turn = 0;
  SeenPrefixes seen;
};

struct RoutingTable::Release {
  Router::Audience audience = Router::Audience::platform;
  std::int64_t opened = std::time(nullptr);
  std::shared_ptr<std::atomic<std::size_t>> running = std::make_shared<std::atomic<std::size_t>>(0);
  std::vector<std::shared_ptr<Member>> members;  ///< Changed only by refresh(), under the table's mutex.
  std::jthread refresher;
};

RoutingTable::Seat::Seat(std::shared_ptr<Member> member, std::shared_ptr<std::atomic<std::size_t>> running)
    : member_{std::move(member)}, running_{std::move(running)} {
  ++member_->load;
  ++*running_;
}

RoutingTable::Seat::~Seat() {
  --member_->load;
  --*running_;
}

RoutedReplica& RoutingTable::Seat::replica() const { return member_->replica; }
std::size_t RoutingTable::Seat::number() const { return member_->number; }

RoutingTable::RoutingTable(std::string replica_key) : replica_key_{std::move(replica_key)} {}

RoutingTable::~RoutingTable() = default;

void RoutingTable::refresh(Release& release, const Router::Endpoints& endpoints) {
  std::vector<std::shared_ptr<Member>> members;
  try {
    for (const std::string& url : endpoints()) {
      const auto known = std::ranges::find(release.members, url, [](const auto& each) { return each->replica.url(); });
      members.push_back(known != release.members.end() ? *known
                                                       : std::make_shared<Member>(url, replica_key_, ++replicas_seen_));
    }
  } catch (const std::exception&) {
    return;
  }
  // Those that are gone end their threads after the lock is released.
  const std::scoped_lock lock{mutex_};
  release.members.swap(members);
}

void RoutingTable::add(const std::string& id, Router::Endpoints endpoints, Router::Audience audience) {
  auto release = std::make_unique<Release>();
  release->audience = audience;
  refresh(*release, endpoints);
  for (const auto& member : release->members) member->replica.wait_for_first_probe();
  const auto keep_fresh = [this, &fresh = *release, endpoints = std::move(endpoints)](const std::stop_token& stop) {
    while (pause_unless_stopped(stop, endpoints_interval_s)) refresh(fresh, endpoints);
  };
  release->refresher = std::jthread{keep_fresh};
  const std::scoped_lock lock{mutex_};
  std::unique_ptr<Release>& entry = releases_[id];
  if (entry) release->running = entry->running;
  entry.swap(release);
}

void RoutingTable::remove(const std::string& id) {
  std::unique_lock lock{mutex_};
  const auto removed = releases_.extract(id);
  lock.unlock();
  if (!removed) return;
  for (const Stopwatch waited;
       *removed.mapped()->running > 0 && waited.seconds() < removal_grace_s && !interrupted();) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

void RoutingTable::point(const std::string& name, const std::optional<std::string>& id) {
  const std::scoped_lock lock{mutex_};
  if (id) {
    names_[name] = *id;
  } else {
    names_.erase(name);
  }
}

std::vector<RoutedRelease> RoutingTable::releases() const {
  std::vector<RoutedRelease> open;
  const std::scoped_lock lock{mutex_};
  for (const auto& [id, release] : releases_) {
    if (release->audience != Router::Audience::clients) continue;
    RoutedRelease& listed = open.emplace_back(id, release->opened);
    for (const auto& [name, target] : names_) {
      if (target == id) listed.names.push_back(name);
    }
    for (const auto& member : release->members) {
      listed.replicas.push_back({member->number, member->load, {member, &member->replica}});
    }
  }
  return open;
}

bool RoutingTable::is_open(const std::string& id) const {
  const auto found = releases_.find(id);
  return found != releases_.end() && found->second->audience == Router::Audience::clients;
}

std::string RoutingTable::only_model() const {
  std::vector<std::string> models;
  for (const auto& [name, id] : names_) {
    if (is_open(id)) models.push_back(name);
  }
  if (models.empty()) {
    for (const auto& [id, release] : releases_) {
      if (is_open(id)) models.push_back(id);
    }
  }
  if (models.empty()) throw Error{Kind::not_found, "no release is being served; deploy one with `slipway ship`"};
  if (models.size() > 1) throw Error{Kind::bad_input, "'model' must say which to ask: {}", format_list(models)};
  return models.front();
}

RoutingTable::Placement RoutingTable::place(const std::optional<std::string>& model, Router::Audience asker,
                                            const PrefixMarks& marks, const std::set<std::size_t>& passed_over) {
  const std::scoped_lock lock{mutex_};
  Placement placement{.model = model ? *model : only_model()};
  const bool is_name = !releases_.contains(placement.model) && names_.contains(placement.model);
  placement.id = is_name ? names_.at(placement.model) : placement.model;
  if (asker == Router::Audience::clients ? !is_open(placement.id) : !releases_.contains(placement.id)) {
    throw Error{Kind::not_found, "no model {} is being served; GET /v1/models lists those that are",
                json_quoted(one_line(placement.model))};
  }
  const Release& release = *releases_.at(placement.id);
  std::vector<std::shared_ptr<Member>> usable;
  std::vector<ReplicaStanding> standings;
  for (const auto& member : release.members) {
    if (!member->replica.is_healthy() || passed_over.contains(member->number)) continue;
    usable.push_back(member);
    standings.push_back({member->seen.match(marks), member->load, member->last_turn});
  }
  if (usable.empty()) return placement;
  const std::shared_ptr<Member>& chosen = usable[choose_replica(standings)];
  // Turns are counted in new conversations, or those that go on would starve their own replica of them.
  if (chosen->seen.match(marks) == 0) chosen->last_turn = ++turns_;
  chosen->seen.add(marks);
  placement.seat = std::make_unique<Seat>(chosen, release.running);
  return placement;
}

}  // namespace slipway

#include "release/kserve_deployer.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <ranges>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/wait.h"
#include "release/kserve_cluster.h"
#include "release/kserve_manifest.h"
#include "release/kserve_status.h"
#include "release/routed_replica.h"

namespace slipway {
namespace {

constexpr double kserve_pods_interval_s = 2;

/// It is asked without the key, since an address of the cluster's may be someone else's out here.
bool answers_from_here(const std::string& url) {
  RoutedReplica probe{url, ""};
  probe.wait_for_first_probe();
  return probe.is_healthy();
}

/// Each look at the cluster starts a program, so a long wait looks less often.
void pause_between_looks(const Stopwatch& waited, const DeployWatch& watch) {
  const double pause_s = std::clamp(waited.seconds() / 10, 0.25, 3.0);
  for (const Stopwatch paused; paused.seconds() < pause_s;) {
    watch.throw_if_cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
}

class KserveDeployer final : public Deployer {
 public:
  KserveDeployer(ClusterOptions options, std::string platform_id)
      : options_{std::move(options)}, platform_id_{std::move(platform_id)} {}

  void deploy(const Deployment& deployment, const DeployWatch& watch) override {
    const std::string wanted = manifest(deployment);
    const std::string name = name_of(deployment.id);
    const KserveCluster cluster = reach_cluster(watch.throw_if_cancelled);
    const Field before = find_lasting_service(cluster, name, watch);
    try {
      cluster.apply(fmt::format("---\n{}\n---\n{}", kserve_key_secret(deployment, platform_id_), wanted));
      watch.log(fmt::format("  {} the InferenceService {}", before ? "adopted" : "created", name));
      wait_until_ready(cluster, name, deployment.replicas, watch);
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      undo(deployment, before, watch);
      throw;
    }
  }

  std::vector<std::string> endpoints(const std::string& id) override {
    const std::scoped_lock lock{routes_mutex_};
    const auto found = routes_.find(name_of(id));
    return found == routes_.end() ? std::vector<std::string>{} : found->second.urls;
  }

  void remove(const std::string& id) override {
    const std::string name = name_of(id);
    {
      const std::scoped_lock lock{routes_mutex_};
      routes_.erase(name);
    }
    reach_cluster().remove(name);
  }

  std::vector<std::string> running() override { return reach_cluster(throw_if_interrupted).deployment_ids(); }

  std::string manifest(const Deployment& deployment) override {
    return kserve_manifest(deployment, options_, platform_id_);
  }

 private:
  struct Route {
    std::vector<std::string> urls;
    bool to_pods = false;
    Stopwatch age;
  };

  std::string name_of(const std::string& id) const { return cluster_name(platform_id_, id); }

  KserveCluster reach_cluster(std::function<void()> throw_if_cancelled = {}) const {
    return {platform_id_, options_.name_space, std::move(throw_if_cancelled)};
  }

  bool is_late(const Stopwatch& waited) const {
    return waited.seconds() > static_cast<double>(options_.ready_limit_s());
  }

  /// Waits for one that is being deleted to go.
  Field find_lasting_service(const KserveCluster& cluster, const std::string& name, const DeployWatch& watch) const {
    for (const Stopwatch waited;; pause_between_looks(waited, watch)) {
      Field service = cluster.service(name);
      if (!service["metadata"]["deletionTimestamp"]) return service;
      if (is_late(waited)) {
        throw Error{Kind::environment, "the earlier InferenceService {} is still being deleted", name};
      }
    }
  }

  /// A new service goes, and one that was there gets its number of replicas back.
  void undo(Deployment deployment, const Field& before, const DeployWatch& watch) {
    try {
      if (!before) {
        remove(deployment.id);
        return;
      }
      const auto replicas = static_cast<std::size_t>(before["spec"]["predictor"]["minReplicas"].integer(1));
      if (std::exchange(deployment.replicas, replicas) != replicas) reach_cluster().apply(manifest(deployment));
    } catch (const Error& error) {
      watch.log(fmt::format("  cannot undo it: {}", error.what()));
    }
  }

  /// A cluster that fails to answer gives a reason like any other, since it may be back in time.
  static KserveStatus look_at(const KserveCluster& cluster, const std::string& name) {
    try {
      const Field service = cluster.service(name);
      if (!service) return {.is_hopeless = true, .reason = "it was deleted"};
      return read_kserve_status(service, cluster.pods()[name]);
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      return {.reason = error.what()};
    }
  }

  void wait_until_ready(const KserveCluster& cluster, const std::string& name, std::size_t replicas,
                        const DeployWatch& watch) {
    bool is_routed = false;
    std::string logged;
    for (const Stopwatch waited;; pause_between_looks(waited, watch)) {
      const KserveStatus status = look_at(cluster, name);
      // After a restart, the replicas that are up serve while the rest are waited for.
      is_routed = is_routed || choose_route(name, status, watch);
      const bool is_whole = status.is_ready && (status.pods == 0 || status.pod_urls.size() >= replicas);
      if (is_whole && is_routed) {
        update_pods(name, status.pod_urls, Stopwatch{});
        return;
      }
      std::string reason = status.reason;
      if (is_whole) {
        reason = fmt::format("it is Ready, but neither its pods nor its addresses ({}) answer from this machine",
                             format_list(status.service_urls));
      } else if (reason.empty()) {
        reason = fmt::format("{} of {} pods are ready", status.pod_urls.size(), replicas);
      }
      if (status.is_hopeless) throw Error{Kind::environment, "the InferenceService {} failed: {}", name, reason};
      if (is_late(waited)) {
        throw Error{Kind::environment, "the InferenceService {} was not ready within --ready-timeout of {} s: {}", name,
                    options_.ready_limit_s(), reason};
      }
      if (std::exchange(logged, reason) != reason) watch.log("  waiting: " + reason);
    }
  }

  /// Pods come first, since only then can the router keep a conversation on the replica that has it cached.
  bool choose_route(const std::string& name, const KserveStatus& status, const DeployWatch& watch) {
    Route route{.urls = status.pod_urls, .to_pods = true};
    if (std::ranges::none_of(status.pod_urls | std::views::take(2), answers_from_here)) {
      if (!status.is_ready) return false;
      const auto answering = std::ranges::find_if(status.service_urls, answers_from_here);
      if (answering == status.service_urls.end()) return false;
      route = {.urls = {*answering}};
    }
    watch.log(route.to_pods ? "  requests go straight to its pods" : "  requests go through " + route.urls.front());
    const std::scoped_lock lock{routes_mutex_};
    routes_[name] = std::move(route);
    return true;
  }

  /// `age` began when the cluster was asked, so that a slow answer cannot replace a later one.
  void update_pods(const std::string& name, const std::vector<std::string>& urls, const Stopwatch& age) {
    const std::scoped_lock lock{routes_mutex_};
    const auto found = routes_.find(name);
    if (found == routes_.end() || !found->second.to_pods || found->second.age.seconds() < age.seconds()) return;
    found->second = {urls, true, age};
  }

  void follow_pods(const KserveCluster& cluster) {
    std::vector<std::string> names;
    {
      const std::scoped_lock lock{routes_mutex_};
      for (const auto& [name, route] : routes_) {
        if (route.to_pods) names.push_back(name);
      }
    }
    if (names.empty()) return;
    const Stopwatch age;
    auto pods = cluster.pods();
    for (const std::string& name : names) {
      update_pods(name, read_kserve_status(Field{name, nullptr}, pods[name]).pod_urls, age);
    }
  }

  /// While the cluster's API is down, the last known pods serve.
  void keep_following(const std::stop_token& stop) {
    const KserveCluster cluster = reach_cluster([&stop] {
      if (stop.stop_requested()) throw Error{Kind::interrupted, "interrupted"};
    });
    while (pause_unless_stopped(stop, kserve_pods_interval_s)) {
      try {
        follow_pods(cluster);
      } catch (const std::exception&) {
        continue;
      }
    }
  }

  const ClusterOptions options_;
  const std::string platform_id_;
  std::mutex routes_mutex_;
  std::map<std::string, Route> routes_;
  std::jthread follower_{[this](const std::stop_token& stop) { keep_following(stop); }};
};

}  // namespace

std::unique_ptr<Deployer> make_kserve_deployer(ClusterOptions options, std::string platform_id) {
  if (!options.image) throw Error{Kind::bad_input, "--deployer kserve needs --image, built from Slipway's Dockerfile"};
  return std::make_unique<KserveDeployer>(std::move(options), std::move(platform_id));
}

}  // namespace slipway

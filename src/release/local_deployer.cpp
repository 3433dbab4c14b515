#include "release/local_deployer.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <ranges>
#include <thread>

#include "release/kserve_manifest.h"
#include "release/supervised_replica.h"

namespace slipway {
namespace {

/// The router asks for the endpoints a few times a second.
constexpr std::chrono::seconds router_notice{1};

class LocalDeployer final : public Deployer {
 public:
  explicit LocalDeployer(std::string platform_id) : platform_id_{std::move(platform_id)} {}
  ~LocalDeployer() override {
    for (const Replicas& replicas : deployments_ | std::views::values) request_stop(replicas);
  }

  void deploy(const Deployment& deployment, const DeployWatch& watch) override {
    Deployment each = deployment;
    each.threads = std::max<std::size_t>(1, deployment.threads / deployment.replicas);
    std::vector<const SupervisedReplica*> starting;
    std::size_t before = 0;
    {
      const std::scoped_lock lock{mutex_};
      Replicas& replicas = deployments_[deployment.id];
      before = replicas.size();
      while (replicas.size() < deployment.replicas) {
        replicas.push_back(std::make_unique<SupervisedReplica>(each, replicas.size() + 1, watch.log));
        starting.push_back(replicas.back().get());
      }
    }
    try {
      wait_until_ready(starting, watch);
    } catch (...) {
      shrink(deployment.id, before);
      throw;
    }
    shrink(deployment.id, deployment.replicas);
  }

  std::vector<std::string> endpoints(const std::string& id) override {
    std::vector<std::string> urls;
    const std::scoped_lock lock{mutex_};
    if (const auto found = deployments_.find(id); found != deployments_.end()) {
      for (const auto& replica : found->second) {
        if (auto url = replica->url()) urls.push_back(*std::move(url));
      }
    }
    return urls;
  }

  void remove(const std::string& id) override { shrink(id, 0); }

  std::vector<std::string> running() override {
    const std::scoped_lock lock{mutex_};
    return deployments_ | std::views::keys | std::ranges::to<std::vector>();
  }

  /// Local replicas have no manifest of their own, but a cluster can run the same release.
  std::string manifest(const Deployment& deployment) override { return kserve_manifest(deployment, {}, platform_id_); }

 private:
  using Replicas = std::vector<std::unique_ptr<SupervisedReplica>>;

  /// So that they all stop side by side.
  static void request_stop(const Replicas& replicas) {
    for (const auto& replica : replicas) replica->request_stop();
  }

  static void wait_until_ready(std::vector<const SupervisedReplica*> starting, const DeployWatch& watch) {
    while (!starting.empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      watch.throw_if_cancelled();
      for (const SupervisedReplica* replica : starting) replica->throw_if_failed();
      std::erase_if(starting, [](const SupervisedReplica* replica) { return replica->url().has_value(); });
    }
  }

  /// Stops the newest replicas until `count` are left.
  void shrink(const std::string& id, std::size_t count) {
    Replicas leaving;
    {
      const std::scoped_lock lock{mutex_};
      Replicas& replicas = deployments_[id];
      for (; replicas.size() > count; replicas.pop_back()) leaving.push_back(std::move(replicas.back()));
      if (replicas.empty()) deployments_.erase(id);
    }
    if (count > 0 && !leaving.empty()) std::this_thread::sleep_for(router_notice);
    request_stop(leaving);
  }

  std::string platform_id_;
  std::mutex mutex_;
  std::map<std::string, Replicas> deployments_;
};

}  // namespace

std::unique_ptr<Deployer> make_local_deployer(const std::string& platform_id) {
  return std::make_unique<LocalDeployer>(platform_id);
}

}  // namespace slipway

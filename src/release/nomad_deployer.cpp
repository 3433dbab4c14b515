#include "release/nomad_deployer.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <map>
#include <ranges>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "release/nomad_job.h"
#include "release/nomad_rollout.h"

namespace slipway {
namespace {

class NomadDeployer final : public Deployer {
 public:
  NomadDeployer(ClusterOptions options, std::string platform_id)
      : options_{std::move(options)}, platform_id_{std::move(platform_id)}, api_{options_.name_space} {}

  void deploy(const Deployment& deployment, const DeployWatch& watch) override {
    const std::string name = cluster_name(platform_id_, deployment.id);
    const std::string job = manifest(deployment);
    const Field before = api_.ask("GET", "job/" + name);
    const bool was_running = before && !before["Stop"].flag(false);
    watch.log(fmt::format("  {} the Nomad job {}", was_running ? "adopting" : "submitting", name));
    try {
      // Secrets that are left behind are found by their job, so a new job comes first. Its tasks wait for them.
      if (was_running) put_secrets(name, deployment);
      // Nomad restarts nothing for a job that is the same, or differs only in its count.
      const std::int64_t index = api_.ask("PUT", "jobs", job)["EvalCreateIndex"].integer();
      if (!was_running) put_secrets(name, deployment);
      wait_for_rollout(api_, {name, version_of(name), index, options_.ready_limit_s()}, deployment, watch);
    } catch (const Error& error) {
      // Whoever interrupts removes the job, or leaves it for the next platform.
      if (error.kind() == Kind::interrupted) throw;
      try {
        was_running ? revert(name, before["Version"].integer()) : remove(deployment.id);
      } catch (const Error& second) {
        watch.log(fmt::format("  cannot undo it: {}", second.what()));
      }
      // Any other kind would have a restarted platform give up replicas that still serve.
      throw Error{was_running ? Kind::environment : error.kind(), "{}", error.what()};
    }
  }

  std::vector<std::string> endpoints(const std::string& id) override {
    const std::map<std::string, std::string> urls = nomad_endpoints(api_, cluster_name(platform_id_, id));
    return urls | std::views::values | std::ranges::to<std::vector>();
  }

  void remove(const std::string& id) override {
    const std::string name = cluster_name(platform_id_, id);
    if (api_.ask("GET", "job/" + name)) {
      api_.ask("DELETE", "job/" + name);
      wait_until_stopped(name);
    }
    // The job goes last, since it is how running() finds what is left.
    const std::string variable = "var/" + nomad_variable_path(name);
    if (api_.ask("GET", variable)) api_.ask("DELETE", variable);
    if (api_.ask("GET", "job/" + name)) api_.ask("DELETE", fmt::format("job/{}?purge=true", name));
  }

  std::vector<std::string> running() override {
    std::vector<std::string> ids;
    for (const Field& job : api_.ask("GET", "jobs?meta=true").items()) {
      const Field id = job["Meta"]["slipway_release"];
      if (id.is_text() && job["ID"].text() == cluster_name(platform_id_, id.text())) ids.push_back(id.text());
    }
    return ids;
  }

  std::string manifest(const Deployment& deployment) override {
    return dump_json({{"Job", nomad_job(deployment, options_, platform_id_, api_.name_space())}}, 2) + "\n";
  }

 private:
  void put_secrets(const std::string& name, const Deployment& deployment) {
    api_.ask("PUT", "var/" + nomad_variable_path(name), dump_json({{"Items", nomad_secrets(deployment, options_)}}));
  }

  std::int64_t version_of(const std::string& name) { return api_.ask("GET", "job/" + name)["Version"].integer(); }

  void revert(const std::string& name, std::int64_t version) {
    if (version_of(name) == version) return;
    api_.ask("PUT", fmt::format("job/{}/revert", name), dump_json({{"JobID", name}, {"JobVersion", version}}));
  }

  /// A node that is cut off never says so, hence the limit.
  void wait_until_stopped(const std::string& name) {
    const auto is_live = [](const Field& allocation) {
      const std::string_view status = allocation["ClientStatus"].text();
      return status == "pending" || status == "running";
    };
    for (const Stopwatch waited; waited.seconds() < 2 * replica_stop_grace_s && !interrupted();) {
      if (std::ranges::none_of(api_.ask("GET", fmt::format("job/{}/allocations", name)).items(), is_live)) return;
      std::this_thread::sleep_for(std::chrono::milliseconds{200});
    }
  }

  ClusterOptions options_;
  std::string platform_id_;
  NomadApi api_;
};

}  // namespace

std::unique_ptr<Deployer> make_nomad_deployer(const ClusterOptions& options, const std::string& platform_id) {
  return std::make_unique<NomadDeployer>(options, platform_id);
}

}  // namespace slipway

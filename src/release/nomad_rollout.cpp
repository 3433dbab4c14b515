#include "release/nomad_rollout.h"

#include <nlohmann/json.hpp>

#include <chrono>
#include <optional>
#include <ranges>
#include <set>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "release/nomad_job.h"

namespace slipway {
namespace {

std::vector<Field> nomad_events(const Field& allocation) {
  return allocation["TaskStates"][nomad_task]["Events"].items();
}

std::string nomad_event_text(const Field& event) {
  return one_line(fmt::format("{}: {}", event["Type"].text(), event["DisplayMessage"].text()));
}

/// From the newest evaluation that could not place a replica, as in "memory exhausted on 3 nodes".
std::string nomad_placement_failure(const Field& evaluations) {
  std::optional<Field> newest;
  for (const Field& evaluation : evaluations.items()) {
    if (!evaluation["FailedTGAllocs"][nomad_task]) continue;
    if (!newest || evaluation["ModifyIndex"].integer() > (*newest)["ModifyIndex"].integer()) newest = evaluation;
  }
  if (!newest) return "Nomad has not placed every replica yet";
  const Field metrics = (*newest)["FailedTGAllocs"][nomad_task];
  std::vector<std::string> reasons;
  for (const Field& nodes : metrics["ConstraintFiltered"].members()) {
    reasons.push_back(fmt::format("{} rules out {} node(s)", nodes.key(), nodes.integer()));
  }
  for (const Field& nodes : metrics["DimensionExhausted"].members()) {
    reasons.push_back(fmt::format("{} is exhausted on {} node(s)", nodes.key(), nodes.integer()));
  }
  for (const Field& quota : metrics["QuotaExhausted"].items()) reasons.push_back("quota: " + quota.text());
  if (reasons.empty()) reasons.emplace_back("no node is eligible");
  return "Nomad cannot place a replica: " + one_line(format_list(reasons), 1000);
}

class NomadRolloutWatcher {
 public:
  NomadRolloutWatcher(NomadApi& api, const NomadRollout& rollout, const Deployment& deployment,
                      const DeployWatch& watch)
      : api_{api}, rollout_{rollout}, deployment_{deployment}, watch_{watch} {}

  void wait() {
    for (const Stopwatch waited;; std::this_thread::sleep_for(std::chrono::milliseconds{200})) {
      watch_.throw_if_cancelled();
      std::optional<std::string> obstacle;
      try {
        obstacle = look();
      } catch (const Error& error) {
        if (error.kind() == Kind::interrupted) throw;
        obstacle = error.what();  // A change of leader passes.
        log_once(*obstacle, *obstacle);
      }
      if (failed_) throw failure_of(*failed_);
      if (!obstacle) return;
      if (waited.seconds() < static_cast<double>(rollout_.limit_s)) continue;
      throw Error{Kind::environment, "its replicas were not ready within the --ready-timeout of {} s: {}",
                  rollout_.limit_s, *obstacle};
    }
  }

 private:
  static std::string title_of(const Field& allocation) { return "allocation " + allocation["ID"].text().substr(0, 8); }

  void log_once(const std::string& key, const std::string& line) {
    if (logged_.insert(key).second) watch_.log("  " + line);
  }

  /// What the rollout still waits for.
  std::optional<std::string> look() {
    std::vector<Field> live;
    for (const Field& allocation : api_.ask("GET", fmt::format("job/{}/allocations", rollout_.job)).items()) {
      const std::string_view status = allocation["ClientStatus"].text();
      if (allocation["CreateIndex"].integer() > rollout_.index) {
        for (const Field& event : nomad_events(allocation)) {
          const std::string line = fmt::format("{}: {}", title_of(allocation), nomad_event_text(event));
          log_once(line + dump_json(event["Time"].json()), line);
        }
        if (status == "failed") failed_ = allocation;
      }
      if (allocation["DesiredStatus"].text() == "run" && (status == "pending" || status == "running")) {
        live.push_back(allocation);
      }
    }
    if (live.size() < deployment_.replicas) {
      std::string reason = nomad_placement_failure(api_.ask("GET", fmt::format("job/{}/evaluations", rollout_.job)));
      if (reason.starts_with("Nomad cannot")) log_once(reason, reason);
      return reason;
    }
    if (live.size() > deployment_.replicas) return "Nomad has not stopped the surplus replicas yet";
    const std::map<std::string, std::string> urls = nomad_endpoints(api_, rollout_.job);
    for (const Field& allocation : live) {
      if (auto obstacle = obstacle_of(allocation, urls)) return fmt::format("{} {}", title_of(allocation), *obstacle);
    }
    return std::nullopt;
  }

  std::optional<std::string> obstacle_of(const Field& allocation, const std::map<std::string, std::string>& urls) {
    if (allocation["JobVersion"].integer() < rollout_.version) return "still runs the job's earlier version";
    const std::vector<Field> events = nomad_events(allocation);
    const std::string last = events.empty() ? "none" : nomad_event_text(events.back());
    const auto url = urls.find(allocation["ID"].text());
    if (url == urls.end()) return fmt::format("has not started (its last event is {})", last);
    if (answered_.contains(url->second)) return std::nullopt;
    // Nomad's check shows neither that the platform can reach it nor that the key fits.
    for (const char* path : {"/health", "/v1/models"}) {
      const ClientResult reply = client_.send({.url = url->second + path,
                                               .headers = {{"Authorization", "Bearer " + deployment_.api_key}},
                                               .silence_timeout_s = 4,
                                               .throw_if_cancelled = watch_.throw_if_cancelled});
      if (reply && reply->succeeded()) continue;
      return fmt::format("does not answer at {}{}: {} (its last event is {})", url->second, path,
                         reply ? fmt::format("HTTP {}", reply->status) : reply.error().reason, last);
    }
    answered_.insert(url->second);
    return std::nullopt;
  }

  /// The logs go with the job, so this keeps their end. It gives the replica's own complaint, if there is one.
  std::string keep_last_words(const Field& allocation) {
    const std::string path = fmt::format("client/fs/logs/{}?task={}&type=stderr&plain=true&origin=end&offset=4000",
                                         allocation["ID"].text(), nomad_task);
    std::string complaint;
    try {
      const std::string text = api_.ask_text("GET", path).value_or("");
      for (const auto range : std::views::split(text, '\n')) {
        const std::string line = one_line(std::string_view{range}, 1000);
        if (!line.empty()) log_once(line, fmt::format("{}: {}", title_of(allocation), line));
        if (line.starts_with("slipway: ")) complaint = "; " + line;
      }
    } catch (const Error& error) {
      watch_.log(fmt::format("  cannot read the log of {}: {}", title_of(allocation), error.what()));
    }
    return complaint;
  }

  Error failure_of(const Field& allocation) {
    const std::vector<Field> events = nomad_events(allocation);
    std::string cause = events.empty() ? "Nomad gives no reason" : nomad_event_text(events.back());
    Kind kind = Kind::environment;
    for (const Field& event : events) {
      const std::string_view type = event["Type"].text();
      if (type != "Terminated" && !type.contains("Fail")) continue;
      cause = nomad_event_text(event);
      kind = event["ExitCode"].json() == exit_status(Kind::bad_input) ? Kind::bad_input : Kind::environment;
    }
    return Error{kind,
                 "a replica did not become ready: {} on {} failed: {}{}",
                 title_of(allocation),
                 one_line(allocation["NodeName"].text()),
                 cause,
                 keep_last_words(allocation)};
  }

  NomadApi& api_;
  const NomadRollout& rollout_;
  const Deployment& deployment_;
  const DeployWatch& watch_;
  HttpClient client_;
  std::set<std::string> logged_;
  std::set<std::string> answered_;
  std::optional<Field> failed_;
};

}  // namespace

std::map<std::string, std::string> nomad_endpoints(NomadApi& api, const std::string& job) {
  std::map<std::string, std::string> urls;
  for (const Field& instance : api.ask("GET", "service/" + job).items()) {
    // Any job can register under this name, and must not be sent the key.
    if (instance["JobID"].text() != job) continue;
    urls[instance["AllocID"].text()] = replica_url(instance["Address"].text(), instance["Port"].integer());
  }
  return urls;
}

void wait_for_rollout(NomadApi& api, const NomadRollout& rollout, const Deployment& deployment,
                      const DeployWatch& watch) {
  NomadRolloutWatcher{api, rollout, deployment, watch}.wait();
}

}  // namespace slipway

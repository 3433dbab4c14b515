#include "release/release_run.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/wait.h"
#include "release/artifact_builder.h"
#include "release/ledger_patience.h"
#include "release/measurements.h"
#include "release/record_fields.h"
#include "release/replicas.h"
#include "release/strays.h"

namespace slipway {
namespace {

constexpr double longest_restore_pause_s = 60;

void run_background_stages(PlatformParts& parts, const std::string& id) {
  for (const StageResult& result : read_stages(*parts.ledger, id)) {
    if (!result.background || result.status == "done") continue;
    const TaskTurns::Turn turn{parts.background};
    const bool is_profile = result.name == stage::profile;
    if (is_profile ? parts.options.profile : parts.options.safety_judge != "none") {
      log_info("[background] {}", result.name);
    }
    try {
      run_recorded_stage(*parts.ledger, id, result,
                         [&] { return is_profile ? profile_release(parts, id) : score_release(parts, id); });
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      log_line(error.what());
    }
  }
}

void start_background_stages(PlatformParts& parts, const std::string& id) {
  parts.start(id, id, [&parts, id] { run_background_stages(parts, id); });
}

/// Unless an action has changed the release's status meanwhile.
void give_up(PlatformParts& parts, const std::string& id, std::string_view status, const Error& error) {
  parts.router.remove(id);
  remove_or_leave_stray(parts, id, id);
  record_patiently([&] {
    const std::scoped_lock lock{parts.changes};
    if (const std::string now = parts.catalog.status(id); now != "pending" && !is_serving(now)) return;
    parts.catalog.note(id, error_facts(&error));
    parts.set_status(id, status, error.what());
  });
}

/// The stages before traffic.
class ReleaseRun {
 public:
  ReleaseRun(PlatformParts& parts, std::string id) : parts_{parts}, id_{std::move(id)} {}

  void run() {
    std::vector<StageResult> stages = read_stages(*parts_.ledger, id_);
    std::erase_if(stages, [](const StageResult& result) { return result.background; });
    // Either way its gates have no more to say.
    const bool is_adopted = stages.front().status == "done" && parts_.catalog.facts(id_).at("source_digest").is_null();
    const bool was_served = is_adopted || stages.back().status == "done";
    try {
      builder_.emplace(parts_, id_);
      for (std::size_t index = 0; index < stages.size(); ++index) {
        const StageResult& result = stages[index];
        // Local replicas do not outlast their platform, and a cluster's have to be adopted.
        if (result.status == "done" && result.name != stage::deploy) continue;
        if (result.name == stage::deploy) {
          building_.reset();
          builder_.reset();
        } else if (builder_ && !building_ && result.name != stage::fetch) {
          building_.emplace(parts_.building, "waiting for another release to be built");
        }
        log_info("[{}/{}] {}", index + 1, stages.size(), result.name);
        run_recorded_stage(*parts_.ledger, id_, result, [&] { return run_stage(result.name); });
      }
      open_to_clients();
    } catch (...) {
      throw_if_interrupted();
      const Error error = current_error();
      if (error.kind() == Kind::interrupted) throw;
      clear_unproven();
      give_up(parts_, id_, was_served ? "inactive" : "failed", error);
    }
  }

 private:
  StageEnd run_stage(std::string_view name) {
    if (name == stage::convert) return for_each_artifact([&](Artifact& each) { return builder_->convert(each); });
    if (name == stage::verify) return for_each_artifact([&](Artifact& each) { return builder_->verify(each); });
    if (name == stage::store) {
      return for_each_artifact([&](Artifact& each) {
        builder_->store(each);
        return false;
      });
    }
    if (name == stage::stress_check) return check_under_stress(parts_, id_);
    if (name == stage::safety_score) return score_release(parts_, id_);
    if (name == stage::fetch) {
      builder_->sources().fetch();
    } else {
      start_replicas(parts_, id_);
      route_to_replicas(parts_, id_, Router::Audience::platform);
    }
    return StageEnd::done;
  }

  /// `step` returns whether it reused another release's work.
  StageEnd for_each_artifact(const std::function<bool(Artifact&)>& step) {
    bool reused = true;
    for (Artifact& artifact : read_artifacts(*parts_.ledger, id_)) {
      reused &= artifact.is_model() ? step(artifact) : within(artifact.title(), [&] { return step(artifact); });
    }
    return reused ? StageEnd::reused : StageEnd::done;
  }

  void open_to_clients() {
    route_to_replicas(parts_, id_, Router::Audience::clients);
    record_patiently([&] {
      const std::scoped_lock lock{parts_.changes};
      if (parts_.catalog.status(id_) != "pending") throw Error{Kind::interrupted, "interrupted"};
      parts_.set_status(id_, "deployed", "it passed its stages");
      start_background_stages(parts_, id_);
    });
  }

  void clear_unproven() {
    if (!builder_) return;
    for (const Artifact& artifact : read_artifacts(*parts_.ledger, id_)) builder_->abandon(artifact);
    std::error_code ignored;
    std::filesystem::remove_all(parts_.staging(id_), ignored);
  }

  PlatformParts& parts_;
  std::string id_;
  std::optional<ArtifactBuilder> builder_;
  std::optional<TaskTurns::Turn> building_;
};

void restore_replicas(PlatformParts& parts, const std::string& id) {
  log_line("[restore] deploy");
  for (double pause_s = 1;; pause_s = std::min(2 * pause_s, longest_restore_pause_s)) {
    try {
      start_replicas(parts, id);
      start_background_stages(parts, id);
      return;
    } catch (const Error& error) {
      throw_if_interrupted();
      // A store that is down comes back, and a missing artifact does not.
      if (error.kind() != Kind::environment) {
        give_up(parts, id, "inactive", error.within("cannot restore it"));
        return;
      }
      log_info("  {}; trying again in {} s", error.what(), pause_s);
    }
    sleep_unless_interrupted(pause_s);
  }
}

}  // namespace

std::shared_future<void> start_stages(PlatformParts& parts, const std::string& id) {
  return parts.start(id, id, [&parts, id] {
    try {
      ReleaseRun{parts, id}.run();
    } catch (const Error& error) {
      // Only the ledger fails here. The release stays pending, and the next platform resumes it.
      if (error.kind() != Kind::interrupted) log_line(error.what());
      throw;
    }
  });
}

void start_restoring(PlatformParts& parts, const std::string& id) {
  // Requests that come before the replicas are ready wait for them.
  route_to_replicas(parts, id, Router::Audience::clients);
  parts.start(id, id, [&parts, id] { restore_replicas(parts, id); });
}

}  // namespace slipway

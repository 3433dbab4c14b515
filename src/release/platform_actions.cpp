#include <nlohmann/json.hpp>

#include "base/error_context.h"
#include "release/leftovers.h"
#include "release/platform.h"
#include "release/platform_parts.h"
#include "release/record_fields.h"
#include "release/release_run.h"
#include "release/replicas.h"
#include "release/variants.h"

namespace slipway {
namespace {

Error not_in_this_status(const std::string& id, std::string_view status, std::string_view action) {
  std::string advice = "submit it again";
  if (status == "pending") advice = fmt::format("`slipway logs {}` shows how far it is", id);
  if (status == "inactive") advice = fmt::format("`slipway redeploy {}` brings it back", id);
  return Error{Kind::bad_input, "{} cannot be {} while it is {}; {}", id, action, status, advice};
}

/// Changes the status first, so that a platform that is killed halfway does not bring the release back.
void take_down(PlatformParts& parts, const std::string& id, std::string_view new_status, bool force,
               std::string_view cause) {
  {
    const std::scoped_lock lock{parts.changes};
    const std::string status = parts.catalog.status(id);
    if (status == "protected" && !force) {
      throw Error{Kind::bad_input, "{} is protected, since it is in an A/B test; give --force to take it down anyway",
                  id};
    }
    if (new_status == "inactive" && (status == "failed" || status == "torndown")) {
      throw Error{Kind::bad_input, "{} is {}, so it has no replicas to stop", id, status};
    }
    if (status != new_status) parts.set_status(id, new_status, cause);
  }
  parts.tasks.cancel(id);
  stop_replicas(parts, id);
}

/// The future is empty if the release was not inactive.
std::shared_future<void> bring_back(PlatformParts& parts, const std::string& id, std::string_view cause) {
  const TaskTurns::Turn turn{parts.turns_of(id).action};
  const std::scoped_lock lock{parts.changes};
  const std::string status = parts.catalog.status(id);
  if (status == "failed" || status == "torndown") throw not_in_this_status(id, status, "redeployed");
  if (status != "inactive") return {};
  parts.catalog.note(id, error_facts(nullptr));
  parts.set_status(id, "pending", cause);
  return start_stages(parts, id);
}

}  // namespace

void Platform::promote(const std::string& id, std::string_view cause, const std::optional<std::string>& name) {
  const std::scoped_lock lock{parts_->changes};
  const std::string release = resolve(id);
  const std::string found = catalog().status(release);
  if (!is_serving(found)) throw not_in_this_status(release, found, "promoted");
  const std::string moved = name.value_or(catalog().name(release));
  const std::optional<std::string> before = parts_->names.target(moved);
  if (before == release) return;
  database().transaction([&] {
    parts_->names.move(moved, release);
    parts_->set_status(release, found, fmt::format("it took the name {}: {}", moved, cause));
  });
  router().point(moved, release);
  if (before) log(*before, fmt::format("The name {} has gone to {}", moved, release));
}

std::string Platform::rollback(const std::string& name, std::string_view cause) {
  const std::string moved = parts_->names.target(name) ? name : catalog().name(resolve(name));
  const std::optional<std::string> earlier = parts_->names.previous(moved);
  if (!earlier) {
    throw Error{Kind::bad_input, "{} has no earlier release to go back to; `slipway promote ID` points it to any",
                moved};
  }
  if (const auto deployed = bring_back(*parts_, *earlier, "a rollback needs it"); deployed.valid()) deployed.get();

  const std::scoped_lock lock{parts_->changes};
  const std::string found = catalog().status(*earlier);
  if (const Json error = catalog().facts(*earlier).at("error"); !is_serving(found) && error.is_string()) {
    throw Error{Kind::environment, "{} stays as it is, since {} did not come back: {}", moved, *earlier,
                error.get<std::string>()};
  }
  if (!is_serving(found)) throw not_in_this_status(*earlier, found, "rolled back to");
  const std::string before = *parts_->names.target(moved);
  database().transaction([&] {
    parts_->names.move_back(moved, *earlier);
    parts_->set_status(*earlier, found, fmt::format("it took the name {} back: {}", moved, cause));
  });
  router().point(moved, parts_->names.target(moved));
  log(before, fmt::format("The name {} has gone back to {}", moved, *earlier));
  return *earlier;
}

void Platform::deactivate(const std::string& id, bool force, std::string_view cause) {
  const std::string release = resolve(id);
  const TaskTurns::Turn turn{parts_->turns_of(release).action};
  take_down(*parts_, release, "inactive", force, cause);
}

void Platform::redeploy(const std::string& id, std::string_view cause) { bring_back(*parts_, resolve(id), cause); }

void Platform::teardown(const std::string& id, bool force, std::string_view cause) {
  const std::string release = resolve(id);
  const TaskTurns::Turn turn{parts_->turns_of(release).action};
  take_down(*parts_, release, "torndown", force, cause);
  cancel_variant(*parts_, release);
  within(release + " is down, but its artifacts are left until the next teardown or start",
         [&] { free_artifacts(*parts_, release); });
}

void Platform::scale(const std::string& id, std::size_t replicas) {
  if (replicas == 0 || replicas > max_replicas) {
    throw Error{Kind::bad_input, "a release has 1 to {} replicas; `slipway deactivate` stops them all", max_replicas};
  }
  const std::string release = resolve(id);
  std::shared_future<void> scaled;
  {
    const TaskTurns::Turn turn{parts_->turns_of(release).action};
    const std::string found = catalog().status(release);
    if (!is_serving(found) && found != "inactive") throw not_in_this_status(release, found, "scaled");
    const Json before = catalog().facts(release).at("replicas");
    catalog().note(release, {{"replicas", replicas}});
    log(release, fmt::format("Scaling from {} to {}", before.get<std::size_t>(), replicas));
    if (found == "inactive") return;
    scaled = parts_->start(release, release, [&parts = *parts_, release, before] {
      try {
        start_replicas(parts, release);
      } catch (const Error& error) {
        if (error.kind() == Kind::interrupted) {
          throw Error{error.kind(), "{} was stopped before its replicas were ready", release};
        }
        parts.catalog.note(release, {{"replicas", before}});
        throw;
      }
    });
  }
  scaled.get();
}

void Platform::add_variant(const std::string& id, const std::string& name, std::string_view target, bool force) {
  const std::string release = resolve(id);
  const TaskTurns::Turn turn{parts_->turns_of(release).action};
  begin_variant(*parts_, release, name, target, force);
}

void Platform::protect(const std::string& id, bool is_protected, std::string_view cause) {
  const std::scoped_lock lock{parts_->changes};
  const std::string release = resolve(id);
  const std::string found = catalog().status(release);
  if (is_protected && !is_serving(found)) throw not_in_this_status(release, found, "tested");
  if (found == (is_protected ? "deployed" : "protected")) {
    parts_->set_status(release, is_protected ? "protected" : "deployed", cause);
  }
}

}  // namespace slipway

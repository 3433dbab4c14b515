#include "release/foreground_ship.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/progress.h"
#include "release/artifacts.h"
#include "release/names.h"

namespace slipway {

ForegroundShip::ForegroundShip(Platform& platform, bool is_present) : platform_{platform}, is_present_{is_present} {
  Catalog& catalog = platform.catalog();
  for (const std::string& id : catalog.ids()) {
    if (!catalog.facts(id).value("foreground", false)) continue;
    if (const std::string status = catalog.status(id); is_present && (status == "deployed" || status == "pending")) {
      predecessors_.push_back(id);
    } else {
      catalog.note(id, {{"foreground", false}});
    }
  }
}

std::string ForegroundShip::release() const {
  const std::scoped_lock lock{mutex_};
  return release_;
}

std::string ForegroundShip::submit(const Submission& submission) {
  const std::scoped_lock lock{mutex_};
  // Shipping a release's own folder gives such a name. Requests reach it as long as that release does not run.
  const std::string& name = submission.name;
  const auto would_run = [](const std::string& status) { return is_serving(status) || status == "pending"; };
  const bool is_idle_id = platform_.catalog().has(name) &&
                          (std::ranges::contains(predecessors_, name) || !would_run(platform_.status(name)));
  release_ = platform_.submit(submission, {}, "submitted", is_idle_id);
  if (is_idle_id) log_info("warning: other commands take {} for the earlier release; this one is {}", name, release_);
  platform_.catalog().note(release_, {{"foreground", true}});
  return release_;
}

void ForegroundShip::take_over() {
  const std::string id = release();
  const std::string cause = id + " was shipped in its place";
  for (const std::string& earlier : predecessors_) {
    const std::string status = platform_.status(earlier);
    if (status == "torndown") continue;
    if (find_artifact(platform_.database(), earlier, "")->state == Artifact::State::stored) {
      platform_.deactivate(earlier, true, cause);
      log_info("It replaces {0}, which `slipway redeploy {0}` brings back.", earlier);
    } else {
      platform_.teardown(earlier, true, cause);
    }
    platform_.catalog().note(earlier, {{"foreground", false}});
  }
  const std::optional<std::string> holder = Names{platform_.database()}.target(platform_.catalog().name(id));
  if (!holder || !is_serving(platform_.status(*holder))) platform_.promote(id, "no other release was serving it");
  has_taken_over_ = true;
}

bool ForegroundShip::is_starting() const {
  if (!is_present_ || has_taken_over_) return false;
  const std::string id = release();
  return std::ranges::all_of(platform_.router().releases(), [&](const RoutedRelease& open) { return open.id == id; });
}

bool ForegroundShip::is_placeholder(const std::string& model) const {
  if (!has_taken_over_) return false;
  std::size_t names = 0;
  for (const RoutedRelease& open : platform_.router().releases()) {
    if (open.id == model || std::ranges::contains(open.names, model)) return false;
    names += open.names.size();
  }
  constexpr std::string_view claimed =
      "SELECT 1 FROM releases WHERE id = ?1 OR (name = ?1 AND rowid >= (SELECT rowid FROM releases WHERE id = ?2))";
  return names == 1 && !platform_.database().integer(claimed, {model, release()});
}

}  // namespace slipway

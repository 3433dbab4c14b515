#include "release/strays.h"

#include <algorithm>

#include "base/wait.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

constexpr double stray_interval_s = 30;

bool is_being_profiled(PlatformParts& parts, const std::string& id) {
  return std::ranges::any_of(read_stages(*parts.ledger, id), [](const StageResult& result) {
    return result.name == stage::profile && result.status == "running";
  });
}

void remove_if_stray(PlatformParts& parts, const std::string& deployment) {
  const bool is_profile = deployment.ends_with(profile_suffix);
  const std::string id = deployment.substr(0, deployment.size() - (is_profile ? profile_suffix.size() : 0));
  const auto is_wanted = [&] {
    const std::string status = parts.catalog.status(id);
    return is_profile ? is_being_profiled(parts, id) : status == "pending" || is_serving(status);
  };
  // What a ledger from a backup does not know may well be serving.
  if (!parts.catalog.has(id) || is_wanted()) return;
  // Whoever could come to want it needs this turn, and an action keeps it while it lets requests end.
  const TaskTurns::Turn turn{is_profile ? parts.background : parts.turns_of(id).action};
  if (is_wanted()) return;
  parts.log(id, fmt::format("Removing what is left of {} on the cluster", deployment));
  remove_or_leave_stray(parts, id, deployment);
}

}  // namespace

void remove_or_leave_stray(PlatformParts& parts, const std::string& id, const std::string& deployment) noexcept {
  try {
    parts.deployer->remove(deployment);
  } catch (const std::exception& error) {
    parts.log(id, std::string{"  whatever runs of it is removed once the cluster answers: "} + error.what());
  }
}

void start_removing_strays(PlatformParts& parts) {
  const auto keep_removing = [&parts] {
    for (;; sleep_unless_interrupted(stray_interval_s)) {
      try {
        for (const std::string& deployment : parts.deployer->running()) remove_if_stray(parts, deployment);
      } catch (const Error& error) {
        // A cluster that is away shows in the log of each release that needs it.
        if (error.kind() == Kind::interrupted) throw;
      }
    }
  };
  parts.tasks.start("/strays", [](std::string_view /*line*/) {}, keep_removing);
}

}  // namespace slipway

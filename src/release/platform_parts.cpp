#include "release/platform_parts.h"

#include <cstdio>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "base/quoting.h"
#include "release/artifact_store.h"
#include "release/ledger.h"

namespace slipway {
namespace {

/// The ledger's paths must mean the same to a platform that is started from another folder.
PlatformOptions with_absolute_paths(PlatformOptions options) {
  check_options(options);
  options.home = std::filesystem::absolute(options.home);
  if (options.store && !is_in_s3(*options.store)) options.store = resolved(*options.store);
  if (options.default_reward && entry_exists(*options.default_reward)) {
    options.default_reward = resolved(*options.default_reward);
  }
  for (std::filesystem::path& folder : options.source_folders) folder = resolved(folder);
  return options;
}

}  // namespace

PlatformParts::PlatformParts(PlatformOptions given)
    : options{with_absolute_paths(std::move(given))},
      lock{options.home},
      ledger{open_ledger(options.home)},
      replica_key{ledger_secret(*ledger, "replica key")},
      deployer{make_deployer(options.deployer, options.cluster, cluster_platform_id(*ledger))} {}

PlatformParts::ReleaseTurns& PlatformParts::turns_of(const std::string& id) {
  const std::scoped_lock held{turns_mutex};
  return turns[id];
}

void PlatformParts::log(const std::string& id, std::string_view text) noexcept {
  try {
    for (const auto range : std::views::split(text, '\n')) {
      const std::string_view line{range};
      if (line.empty()) continue;
      if (options.echo_log) std::fputs(fmt::format("{}: {}\n", id, one_line(line, 4000)).c_str(), stderr);
      catalog.log(id, line);
    }
  } catch (const std::exception& error) {
    // Formatting could throw again.
    for (const char* part : {id.c_str(), ": cannot keep its log: ", error.what(), "\n"}) std::fputs(part, stderr);
  }
}

std::shared_future<void> PlatformParts::start(const std::string& id, std::string key, std::function<void()> work) {
  return tasks.start(std::move(key), [this, id](std::string_view line) { log(id, line); }, std::move(work));
}

void PlatformParts::set_status(const std::string& id, std::string_view status, std::string_view cause) {
  const std::string name = catalog.name(id);
  ledger->transaction([&] {
    log(id, fmt::format("{} {} {}: {}", id, status == "failed" ? "has" : "is", status, cause));
    catalog.set_status(id, status, cause);
    if (const std::optional<std::string> heir = names.heir(name, id)) {
      names.move(name, *heir);
      // Whoever reads the new status must find the name routed.
      router.point(name, heir);
    }
  });
}

std::string PlatformParts::address_for(const std::string& id) const {
  return address_under(options.store.value_or(options.home / "releases"), id);
}

}  // namespace slipway

#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "release/catalog.h"
#include "release/deployer.h"
#include "release/home.h"
#include "release/names.h"
#include "release/platform_options.h"
#include "release/router.h"
#include "release/tasks.h"

namespace slipway {

/// What a platform's actions and stages share. Members end in the reverse order: tasks, routes, replicas, the lock.
struct PlatformParts {
  explicit PlatformParts(PlatformOptions given);

  struct ReleaseTurns {
    TaskTurns action;    ///< Held by whoever starts or cancels the release's tasks.
    TaskTurns replicas;  ///< Held while the deployer works on it.
  };
  ReleaseTurns& turns_of(const std::string& id);

  /// Never throws, since a full disk must not take down what is being served.
  void log(const std::string& id, std::string_view text) noexcept;
  /// Runs `work` in the background under `key`, with the release's log.
  std::shared_future<void> start(const std::string& id, std::string key, std::function<void()> work);

  /// With `changes` held: logs and records a status, and gives the release's name to its heir, if it has one.
  void set_status(const std::string& id, std::string_view status, std::string_view cause);

  /// The address of all that is stored for a release.
  std::string address_for(const std::string& id) const;
  /// Where its artifacts lie until they are stored.
  std::filesystem::path staging(const std::string& id) const { return options.home / "staging" / id; }

  const PlatformOptions options;
  const HomeLock lock;
  const std::unique_ptr<Database> ledger;
  Catalog catalog{*ledger};
  Names names{*ledger};
  const std::string replica_key;

  /// Held while a status or a name is read and then changed, and never while waiting for anything else.
  std::mutex changes;
  TaskTurns building;  ///< One conversion has all the threads, and a later one can reuse its work.
  TaskTurns background;
  std::mutex turns_mutex;
  std::map<std::string, ReleaseTurns> turns;

  const std::unique_ptr<Deployer> deployer;
  Router router{replica_key};
  Tasks tasks;
};

}  // namespace slipway

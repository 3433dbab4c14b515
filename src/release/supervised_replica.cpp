#include "release/supervised_replica.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <utility>

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/subprocess.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

constexpr double first_restart_pause_s = 0.25;
constexpr double longest_restart_pause_s = 30;
constexpr double steady_run_s = 60;
/// Longer than the server gives its own requests.
constexpr double replica_grace_s = 30;

std::vector<std::string> replica_command(const Deployment& deployment) {
  std::vector<std::string> command = serve_arguments(deployment);
  command.insert(command.begin(), own_program());
  command.insert(command.end(), {"--host=127.0.0.1", "--port=0"});
  return command;
}

void wait_for_stop(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait(lock, stop, [] { return false; });
}

}  // namespace

SupervisedReplica::SupervisedReplica(Deployment deployment, std::size_t number, TaskScope::Log log)
    : deployment_{std::move(deployment)},
      number_{number},
      log_{std::move(log)},
      thread_{[this](const std::stop_token& stop) { supervise(stop); }} {}

std::optional<std::string> SupervisedReplica::url() const {
  const std::scoped_lock lock{mutex_};
  return url_;
}

void SupervisedReplica::set_url(std::optional<std::string> url) {
  const std::scoped_lock lock{mutex_};
  url_ = std::move(url);
}

void SupervisedReplica::throw_if_failed() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) throw Error{*failure_};
}

void SupervisedReplica::supervise(const std::stop_token& stop) {
  const TaskScope scope{stop, log_};
  for (double pause_s = first_restart_pause_s;; pause_s = std::min(2 * pause_s, longest_restart_pause_s)) {
    const Stopwatch running;
    const std::optional<Error> ending = run_server(stop);
    set_url(std::nullopt);
    // A service manager signals every process of a service at once.
    if (!ending || interrupted()) return;
    if (!was_ready_) {
      const std::scoped_lock lock{mutex_};
      failure_ = ending->within("a replica did not become ready");
      return;
    }
    if (running.seconds() > steady_run_s) pause_s = first_restart_pause_s;
    log_info("  replica {}: {}; restarting it in {} s", number_, ending->what(), pause_s);
    for (const Stopwatch paused; paused.seconds() < pause_s && !interrupted();) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
    }
    if (interrupted()) return;
  }
}

std::optional<Error> SupervisedReplica::run_server(const std::stop_token& stop) {
  constexpr std::string_view error_mark = "slipway: ";
  const std::string ready_mark = fmt::format("Serving {} at ", deployment_.id);
  std::optional<Subprocess> server;
  try {
    // Any user can read a command line, so the key travels in the environment.
    server.emplace(replica_command(deployment_), Subprocess::Variables{{"SLIPWAY_API_KEY", deployment_.api_key}},
                   Subprocess::Errors::with_output);
    std::string complaint;
    while (const std::optional<std::string> line = server->read_line()) {
      if (line->starts_with(error_mark)) {
        complaint = ": " + line->substr(error_mark.size());
        continue;
      }
      if (!line->starts_with(ready_mark)) {
        log_info("  replica {}: {}", number_, *line);
        continue;
      }
      // Not in the server's own words, which a script would take for the address that `ship` prints.
      log_info("  replica {} is ready on port {}", number_, line->substr(line->rfind(':') + 1));
      was_ready_ = true;
      set_url(line->substr(ready_mark.size()));
    }
    set_url(std::nullopt);
    server->wait(replica_grace_s);
    const ProcessEnd ending = server->stop();
    return Error{ending.status == exit_status(Kind::bad_input) ? Kind::bad_input : Kind::environment, "the server {}{}",
                 ending.text(), complaint};
  } catch (...) {
    if (!interrupted()) return current_error();
  }
  // After a signal the platform still finishes the requests that it has taken, and they need this server.
  wait_for_stop(stop);
  if (server) server->stop(replica_grace_s);
  return std::nullopt;
}

}  // namespace slipway

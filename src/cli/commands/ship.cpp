#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/home.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "cli/background_platform.h"
#include "cli/release_actions.h"
#include "cli/release_text.h"
#include "cli/submission_flags.h"
#include "release/home.h"

namespace slipway {
namespace {

struct ShipFlags {
  SubmissionFlags submission;
  PlatformFlags platform;
  bool detach = false;
  bool json = false;
};

void announce_release(const Json& record, bool needs_key) {
  const std::string id = record.at("submission_id");
  const std::string name = record.at("model_name");
  const bool has_name = record.at("current") == true;
  print_text(fmt::format("\nServing {} at {}\nTry it{}:\n\n  {}\n", has_name ? name : id,
                         record.at("url").get<std::string>(), needs_key ? ", with your key in SLIPWAY_API_KEY" : "",
                         release_curl_line(record, needs_key)));
  if (!has_name)
    log_info("The name {} stays with an earlier release until `slipway promote {}`.", shell_quoted(name), id);
}

/// Returns the record of a release that is no longer pending.
Json follow_release(PlatformClient& client, const std::string& id) {
  log_info("Submitted {}", id);
  try {
    return LogFollower{client, id}.follow();
  } catch (const Error& error) {
    if (error.kind() != Kind::interrupted) throw;
    throw Error{error.kind(), "interrupted; {0} goes on whenever `slipway up` runs, until `slipway teardown {0}`", id};
  }
}

/// Throws why the release is not serving, unless it is. `ending` says how the platform goes on.
void report_release(PlatformClient& client, const Json& record, const ShipFlags& flags, std::string_view ending) {
  if (flags.json) print_json(with_sources_as_typed(record, flags.submission));
  require_serving(record);
  if (!flags.json) announce_release(record, client.get("/api/me").at("keys_required"));
  log_info("The dashboard is at {0}, and OpenAI's clients take the base URL {0}/v1. {1}",
           record.at("url").get<std::string>(), ending);
}

void ship_to(PlatformClient& client, const Submission& submission, const ShipFlags& flags) {
  const std::string id = client.post("/api/releases", submission_json(submission)).at("submission_id");
  report_release(client, follow_release(client, id), flags, "`slipway down` stops the platform.");
}

/// Returns false, having submitted nothing, if another platform took the home at the same moment.
bool ship_in_foreground(PlatformServerOptions options, const Submission& submission, const ShipFlags& flags) {
  options.for_ship = true;
  try {
    run_platform(options, [&](const RunningPlatform& running) {
      PlatformClient client{running.address};
      const std::string id = running.ship.submit(submission);
      if (is_serving(follow_release(client, id).at("status").get<std::string>())) running.ship.take_over();
      report_release(client, client.get(release_path(id)), flags, "Ctrl-C stops the platform.");
    });
  } catch (const HomeInUse&) {
    return false;
  }
  return true;
}

void warn_of_unused_flags(PlatformClient& client, PlatformFlags flags) {
  if ((flags.api_key || flags.require_keys) && client.get("/api/me").at("keys_required") == false) {
    throw Error{Kind::bad_input, "the platform at {} asks for no key; stop it with `slipway down`, and ship again",
                client.url()};
  }
  flags.engine.reset();
  std::vector<std::string> unused = platform_arguments(flags);
  for (std::string& word : unused) word = word.substr(0, word.find('='));
  if (flags.api_key) unused.emplace_back("--api-key");
  if (unused.empty()) return;
  log_info(
      "The platform at {} keeps the settings that it was started with; not used: {}. Another SLIPWAY_HOME has a "
      "platform of its own.",
      client.url(), format_list(unused, SIZE_MAX));
}

int run_ship(const ShipFlags& flags) {
  const bool is_running = find_platform(slipway_home()).has_value();
  const bool needs_record = flags.json && !is_running && !flags.detach;
  const Submission submission = read_submission(flags.submission, flags.platform.engine, needs_record);
  if (!is_running) {
    const PlatformServerOptions options = platform_options(flags.platform);
    check_submission(submission, options.platform);
    if (flags.detach) {
      PlatformClient started{start_in_background(flags.platform)};
      log_info("Started the platform in the background, at {}", started.url());
      ship_to(started, submission, flags);
      return 0;
    }
    if (ship_in_foreground(options, submission, flags)) return 0;
  }
  PlatformClient running = PlatformClient::connect();
  warn_of_unused_flags(running, flags.platform);
  ship_to(running, submission, flags);
  return 0;
}

}  // namespace

void define_ship(Command& command) {
  auto& flags = command.state<ShipFlags>();
  command.summary = "Fetch, convert, verify, deploy and stress-check a model, starting the platform if need be";
  add_submission_flags(command, flags.submission);
  command.add("--detach", &flags.detach, "If no platform is running, leave the one that is started in the background");
  add_platform_flags(command, flags.platform);
  command.add_json(flags.json);
  command.action = [&flags] { return run_ship(flags); };
}

}  // namespace slipway

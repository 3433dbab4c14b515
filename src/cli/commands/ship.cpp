#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "cli/background_platform.h"
#include "cli/release_actions.h"
#include "cli/release_text.h"
#include "cli/submission_flags.h"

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

/// Returns once the release is serving. `ending` says how the platform goes on.
void submit_and_follow(PlatformClient client, const Submission& submission, bool as_json, std::string_view ending) {
  const std::string id = client.post("/api/releases", submission_json(submission)).at("submission_id");
  log_info("Submitted {}", id);
  Json record;
  try {
    record = LogFollower{client, id}.follow();
  } catch (const Error& error) {
    if (error.kind() != Kind::interrupted) throw;
    throw Error{error.kind(), "interrupted; {0} goes on whenever the platform runs, until `slipway teardown {0}`", id};
  }
  if (as_json) print_json(record);
  require_serving(record);
  if (!as_json) announce_release(record, client.get("/api/me").at("keys_required"));
  log_info("The dashboard is at {0}, and OpenAI's clients take the base URL {0}/v1. {1}",
           record.at("url").get<std::string>(), ending);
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
  log_info("The platform at {} keeps the settings that it was started with; not used: {}", client.url(),
           format_list(unused, SIZE_MAX));
}

int run_ship(const ShipFlags& flags) {
  const Submission submission = read_submission(flags.submission, flags.platform.engine);
  constexpr std::string_view stays_up = "`slipway down` stops the platform.";
  if (std::optional<PlatformClient> running = PlatformClient::connect_if_running()) {
    warn_of_unused_flags(*running, flags.platform);
    submit_and_follow(std::move(*running), submission, flags.json, stays_up);
    return 0;
  }
  const PlatformServerOptions options = platform_options(flags.platform);
  check_submission(submission, options.platform);
  if (flags.detach) {
    const PlatformAddress address = start_in_background(flags.platform);
    log_info("Started the platform in the background, at {}", address.url);
    submit_and_follow(PlatformClient{address}, submission, flags.json, stays_up);
  } else {
    run_platform(options, [&](const std::string& /*url*/, const PlatformAddress& address) {
      submit_and_follow(PlatformClient{address}, submission, flags.json, "Ctrl-C stops the platform.");
    });
  }
  return 0;
}

}  // namespace

void define_ship(Command& command) {
  auto& flags = command.state<ShipFlags>();
  command.summary = "Fetch, convert, verify, deploy and stress-check a model, starting the platform if need be";
  command.example = "slipway ship HuggingFaceTB/SmolLM2-135M-Instruct";
  add_submission_flags(command, flags.submission);
  command.add("--detach", &flags.detach, "If no platform is running, leave the one that is started in the background");
  add_platform_flags(command, flags.platform);
  command.add_json(flags.json);
  command.action = [&flags] { return run_ship(flags); };
}

}  // namespace slipway

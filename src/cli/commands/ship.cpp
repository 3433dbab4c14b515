#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

#include "base/environment.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "release/release.h"
#include "web/listener.h"

namespace slipway {
namespace {

struct ShipFlags {
  Submission submission;
  std::string target = "gguf:q8_0";
  ReplicaOptions replica;
  std::optional<std::string> api_key;
  bool json = false;
};

/// As `serve` names a model.
std::string name_from(const std::string& source) {
  std::error_code ignored;
  if (!std::filesystem::exists(source, ignored)) return source;
  std::filesystem::path path = std::filesystem::absolute(source).lexically_normal();
  if (std::filesystem::is_regular_file(path, ignored)) {
    if (!path.filename().native().starts_with("model.")) return path.stem();
    path.remove_filename();
  }
  return (path.has_filename() ? path : path.parent_path()).filename();
}

/// What the server would refuse, found before the slow stages.
void check_deployment(const std::string& name, const ReplicaOptions& replica) {
  if (std::ranges::any_of(name, [](unsigned char letter) { return std::iscntrl(letter) != 0; })) {
    throw Error{Kind::bad_input, "the model's name has a control character; give another with --name"};
  }
  if (!std::ranges::all_of(replica.api_key, [](unsigned char letter) { return std::isgraph(letter) != 0; })) {
    throw Error{Kind::bad_input, "the API key must be printable ASCII with no space or line break"};
  }
  if (replica.api_key.empty() && !is_loopback(replica.host)) {
    throw Error{Kind::bad_input,
                "other machines can reach {}, so it needs a key; set SLIPWAY_API_KEY or give --api-key", replica.host};
  }
  const Listener trial{replica.host, static_cast<std::uint16_t>(replica.port)};
}

void announce(const Release& release, const ShipFlags& flags) {
  const ReleaseRecord& record = release.record();
  if (flags.json) {
    print_json(record_json(record));
  } else {
    print_text(fmt::format("\nServing {} at {}\nTry it{}:\n\n  {}\n\n", record.submission.name, *record.url,
                           flags.api_key ? ", with your key in SLIPWAY_API_KEY" : "", release.curl_example()));
  }
  log_info("OpenAI's clients take the base URL {}/v1. Ctrl-C stops the server.", *record.url);
}

int run(ShipFlags& flags) {
  Submission& submission = flags.submission;
  submission.target = parse_target(flags.target);
  if (submission.name.empty()) submission.name = name_from(submission.source);
  if (flags.api_key == "") throw Error{Kind::bad_input, "--api-key is empty; give a key or leave the flag out"};
  flags.replica.api_key = flags.api_key.value_or(environment_value({"SLIPWAY_API_KEY"}).value_or(""));
  check_deployment(submission.name, flags.replica);

  Release release{submission, flags.replica, slipway_home()};
  try {
    release.ship();
  } catch (const Error&) {
    if (flags.json) print_json(record_json(release.record()));
    throw;
  }
  announce(release, flags);
  release.keep_serving();
  return 0;
}

}  // namespace

void define_ship(Command& command) {
  auto& flags = command.state<ShipFlags>();
  command.summary = "Fetch, convert, verify, deploy and stress-check a model, and keep serving it";
  command.example = "slipway ship HuggingFaceTB/SmolLM2-135M-Instruct";
  command.add("SOURCE", &flags.submission.source, "A model folder, a weights file or a Hub name");
  command.add("--name NAME", &flags.submission.name, "What the release is called (default: from SOURCE)");
  command.add("--to TARGET", &flags.target, "What to convert it to");
  command.add("--max-kl X", &flags.submission.max_kl, "The limit on mean KL divergence (default: the target's)");
  command.add("--host HOST", &flags.replica.host, "Where to listen; other machines' access needs an API key");
  command.add("--port N", &flags.replica.port, "The port to listen on; 0 takes a free one", 0, UINT16_MAX);
  command.add("--api-key KEY", &flags.api_key, "The key that clients must send (default: SLIPWAY_API_KEY)");
  command.add_threads(flags.replica.threads);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway

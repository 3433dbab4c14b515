#include <nlohmann/json.hpp>

#include <tuple>

#include "base/error.h"
#include "base/progress.h"
#include "cli/limit_flags.h"
#include "cli/server_flags.h"
#include "cli/source_flags.h"
#include "release/release.h"
#include "web/listener.h"

namespace slipway {
namespace {

struct ShipFlags {
  Submission submission;
  std::string target = "gguf:q8_0";
  LimitFlags limits;
  ServerFlags server;
  bool json = false;
};

void announce(const Release& release, const ShipFlags& flags) {
  const ReleaseRecord& record = release.record();
  if (flags.json) {
    print_json(record_json(record));
  } else {
    print_text(fmt::format("\nServing {} at {}\nTry it{}:\n\n  {}\n\n", record.submission.name, *record.url,
                           flags.server.api_key ? ", with your key in SLIPWAY_API_KEY" : "", release.curl_example()));
  }
  log_info("OpenAI's clients take the base URL {}/v1. Ctrl-C stops the server.", *record.url);
}

int run(ShipFlags& flags) {
  Submission& submission = flags.submission;
  submission.target = parse_target(flags.target);
  submission.limits = parse_limits(flags.limits);
  const ServeOptions server = serve_options(submission.source, flags.server);
  submission.name = server.name;
  // A port in use should not cost the slow stages.
  std::ignore = Listener{server.host, server.port};

  Release release{
      submission,
      {.host = server.host, .port = server.port, .api_key = server.api_key, .threads = flags.server.threads},
      slipway_home()};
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
  command.add("SOURCE", &flags.submission.source,
              "A model's, adapter's or training run's folder, a weights file or a Hub name");
  add_source_flags(command, flags.submission.source_options);
  command.add("--to TARGET", &flags.target,
              "safetensors, bnb-int8, bnb-nf4, fp8 or a gguf: type, as in `slipway convert`");
  add_limit_flags(command, flags.limits);
  add_server_flags(command, flags.server);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway

#include "cli/server_flags.h"

#include "base/environment.h"
#include "base/error.h"
#include "release/submission.h"

namespace slipway {

void add_server_flags(Command& command, ServerFlags& flags) {
  command.add("--name NAME", &flags.name, "What the model is called (default: from its folder, file or Hub name)");
  command.add("--host HOST", &flags.host, "The address to listen on; any but loopback needs an API key");
  command.add("--port N", &flags.port, "The port to listen on; 0 takes a free one", 0, UINT16_MAX);
  command.add("--api-key KEY", &flags.api_key, "The key that clients must send (default: SLIPWAY_API_KEY)");
  command.add_threads(flags.threads);
}

ServeOptions serve_options(const std::string& source, const ServerFlags& flags) {
  if (flags.api_key == "") throw Error{Kind::bad_input, "--api-key is empty; give a key or leave the flag out"};
  ServeOptions options{.source = source,
                       .name = flags.name.empty() ? default_model_name(source) : flags.name,
                       .host = flags.host,
                       .port = static_cast<std::uint16_t>(flags.port),
                       .api_key = flags.api_key.value_or(environment_value({"SLIPWAY_API_KEY"}).value_or("")),
                       .engine = {.scheduler = {.threads = flags.threads}}};
  check_options(options);
  return options;
}

}  // namespace slipway

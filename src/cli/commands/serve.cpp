#include "base/error_context.h"
#include "cli/server_flags.h"

namespace slipway {
namespace {

struct ServeFlags {
  std::string model;
  ServerFlags server;
  std::optional<std::string> kv_cache;
};

std::uint64_t kv_cache_bytes(const std::string& text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes == 0) throw Error{Kind::bad_input, "the size must be more than 0"};
  return bytes;
}

int run(const ServeFlags& flags) {
  ServeOptions options = serve_options(flags.model, flags.server);
  if (flags.kv_cache) {
    options.engine.kv_cache_bytes = within("--kv-cache", [&] { return kv_cache_bytes(*flags.kv_cache); });
  }
  try {
    serve(options, [&](const std::string& url) { print_text(fmt::format("Serving {} at {}\n", options.name, url)); });
  } catch (const Error& error) {
    // A signal is how a server is meant to end, even while it is loading.
    if (error.kind() != Kind::interrupted) throw;
  }
  return 0;
}

}  // namespace

void define_serve(Command& command) {
  auto& flags = command.state<ServeFlags>();
  command.summary = "Serve a model over OpenAI's protocol";
  command.example = "slipway serve HuggingFaceTB/SmolLM2-135M-Instruct --port 8080";
  command.add("MODEL", &flags.model, "A model folder, a weights file or a Hub name");
  add_server_flags(command, flags.server);
  command.add("--kv-cache SIZE", &flags.kv_cache, "Memory for the KV cache (default: 2GiB, or one full context)");
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway

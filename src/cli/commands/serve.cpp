#include "web/serve.h"

#include <cstdlib>

#include "base/error.h"
#include "cli/command.h"

namespace slipway {
namespace {

struct ServeFlags {
  ServeOptions options{.host = "127.0.0.1"};
  std::size_t port = 8080;
  std::optional<std::string> kv_cache;
  std::optional<std::string> api_key;
};

std::uint64_t kv_cache_bytes(const std::string& text) {
  try {
    const std::uint64_t bytes = parse_bytes(text);
    if (bytes == 0) throw Error{Kind::bad_input, "the size must be more than 0"};
    return bytes;
  } catch (const Error& error) {
    throw error.within("--kv-cache");
  }
}

int run(const ServeFlags& flags) {
  ServeOptions options = flags.options;
  options.port = static_cast<std::uint16_t>(flags.port);
  if (flags.kv_cache) options.engine.kv_cache_bytes = kv_cache_bytes(*flags.kv_cache);
  if (flags.api_key == "") throw Error{Kind::bad_input, "--api-key is empty; give a key or leave the flag out"};
  const char* inherited_key = std::getenv("SLIPWAY_API_KEY");
  options.api_key = flags.api_key.value_or(inherited_key != nullptr ? inherited_key : "");
  try {
    serve(options, [](const std::string& name, const std::string& url) {
      print_text(fmt::format("Serving {} at {}\n", name, url));
    });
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
  command.add("MODEL", &flags.options.source, "A model folder, a weights file or a Hub name");
  command.add("--host HOST", &flags.options.host, "The address to listen on; any but loopback needs an API key");
  command.add("--port N", &flags.port, "The port to listen on; 0 takes a free one", 0, UINT16_MAX);
  command.add("--name NAME", &flags.options.name, "What replies call the model (default: from MODEL)");
  command.add("--kv-cache SIZE", &flags.kv_cache, "Memory for the KV cache (default: 2GiB, or one full context)");
  command.add("--api-key KEY", &flags.api_key, "The key that clients must send (default: SLIPWAY_API_KEY)");
  command.add_threads(flags.options.engine.threads);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway

#include "cli/server_flags.h"

#include <filesystem>

#include "base/environment.h"
#include "base/error.h"

namespace slipway {
namespace {

/// A Hub name as it is, a folder's name, or a file's without its extension. A file with one of the names that every
/// model's weights have takes its folder's.
std::string default_name(const std::string& source) {
  std::error_code ignored;
  if (!std::filesystem::exists(source, ignored)) return source;
  const std::filesystem::path path = std::filesystem::absolute(source).lexically_normal();
  if (std::filesystem::is_directory(path, ignored)) return (path.has_filename() ? path : path.parent_path()).filename();
  const std::string file = path.filename();
  return file.starts_with("model.") || file.starts_with("pytorch_model.") ? path.parent_path().filename() : path.stem();
}

}  // namespace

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
                       .name = flags.name.empty() ? default_name(source) : flags.name,
                       .host = flags.host,
                       .port = static_cast<std::uint16_t>(flags.port),
                       .api_key = flags.api_key.value_or(environment_value({"SLIPWAY_API_KEY"}).value_or("")),
                       .engine = {.threads = flags.threads}};
  check_options(options);
  return options;
}

}  // namespace slipway

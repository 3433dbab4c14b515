#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "web/serve.h"

namespace slipway {

/// The flags of every command that starts a server.
struct ServerFlags {
  std::string name;
  std::string host = "127.0.0.1";
  std::size_t port = 8080;
  std::optional<std::string> api_key;
  std::size_t threads = 1;
};

/// --name, --host, --port, --api-key and --threads.
void add_server_flags(Command& command, ServerFlags& flags);

/// How the flags and SLIPWAY_API_KEY say to serve `source`. Throws bad_input for what serve() would refuse in that.
ServeOptions serve_options(const std::string& source, const ServerFlags& flags);

}  // namespace slipway

#include "release/local_replica.h"

#include <utility>

#include "base/error.h"

namespace slipway {
namespace {

std::vector<std::string> serve_command(const std::filesystem::path& artifact, const std::string& name,
                                       const ReplicaOptions& options) {
  // With "=", a value that starts with a dash is still a value.
  return {own_program(),
          "serve",
          artifact,
          "--name=" + name,
          "--host=" + options.host,
          fmt::format("--port={}", options.port),
          fmt::format("--threads={}", options.threads)};
}

/// Any user can read a command line, so the key travels in the environment.
std::map<std::string, std::string> serve_variables(const ReplicaOptions& options) {
  if (options.api_key.empty()) return {};
  return {{"SLIPWAY_API_KEY", options.api_key}};
}

/// A server that listens on every interface announces an address that not every client can connect to.
std::string reachable(std::string url) {
  for (const auto& [everywhere, here] : {std::pair{"//0.0.0.0:", "//127.0.0.1:"}, {"//[::]:", "//[::1]:"}}) {
    if (url.contains(everywhere)) url.replace(url.find(everywhere), std::string_view{everywhere}.size(), here);
  }
  return url;
}

}  // namespace

LocalReplica::LocalReplica(const std::filesystem::path& artifact, const std::string& name,
                           const ReplicaOptions& options)
    : server_{serve_command(artifact, name, options), serve_variables(options)} {
  const std::optional<std::string> announcement = server_.read_line();  // "Serving NAME at URL"
  if (announcement && announcement->starts_with("Serving ")) {
    url_ = reachable(announcement->substr(announcement->rfind(' ') + 1));
    return;
  }
  server_.wait(5);
  const ProcessEnd ending = server_.stop();
  throw Error{ending.status == exit_status(Kind::bad_input) ? Kind::bad_input : Kind::environment,
              "the server {} before it was ready; see its messages above", ending.text()};
}

void LocalReplica::require_alive(double timeout_s) {
  if (const auto ending = server_.wait(timeout_s)) throw Error{Kind::environment, "the server {}", ending->text()};
}

}  // namespace slipway

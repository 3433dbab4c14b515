#include "chat/remote/url_server.h"

#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/url.h"
#include "base/wait.h"
#include "chat/remote/stoppable.h"

namespace slipway {
namespace {

constexpr double max_loading_s = 1800;

EngineEndpoint endpoint_at(std::string url) {
  const std::optional<std::string> key = environment_value({engine_key_variable});
  return {.root = server_root(std::move(url)), .authorization = key ? bearer(*key, engine_key_variable) : ""};
}

void wait_until_loaded(const EngineEndpoint& endpoint) {
  HttpClient client;
  const Stopwatch waited;
  for (bool is_first = true;; is_first = false) {
    const ClientResult result = client.send(endpoint.request("/v1/models"));
    if (!result) {
      throw Error{Kind::environment, "cannot reach the engine at {}: {}; start it first", endpoint.root,
                  result.error().reason};
    }
    if (result->status == 401 || result->status == 403) {
      throw Error{Kind::unauthorized, "the engine at {} {}; put its key in {}", endpoint.root,
                  endpoint.authorization.empty() ? "needs a key" : "refuses the key", engine_key_variable};
    }
    if (result->status != 503) return;
    if (waited.seconds() > max_loading_s) {
      throw Error{Kind::environment, "the engine at {} is still not ready after {} s", endpoint.root, max_loading_s};
    }
    if (is_first) log_info("Waiting for the engine at {} to be ready", endpoint.root);
    sleep_unless_interrupted(0.25);
  }
}

}  // namespace

UrlServer::UrlServer(std::string url) : endpoint_{endpoint_at(std::move(url))} {
  wait_until_loaded(endpoint_);
  watcher_ = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
}

void UrlServer::watch(const std::stop_token& stop) {
  ClientRequest probe = endpoint_.request("/v1/models");
  probe.throw_if_cancelled = [&] { throw_if_stopped(stop); };
  while (pause_unless_stopped(stop, 1)) {
    bool up = false;
    try {
      // An idle connection would hold one of the engine's few threads.
      const ClientResult result = HttpClient{}.send(probe);
      up = result && result->status < 502;
    } catch (const std::exception&) {
      continue;
    }
    if (up_.exchange(up) != up) log_info("The engine at {} {}", endpoint_.root, up ? "is back" : "does not answer");
  }
}

}  // namespace slipway

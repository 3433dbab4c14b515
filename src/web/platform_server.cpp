#include "web/platform_server.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/url.h"
#include "release/home.h"
#include "release/keys.h"
#include "release/ledger.h"
#include "release/platform.h"
#include "web/arena_routes.h"
#include "web/http_server.h"
#include "web/openapi.h"
#include "web/pages.h"
#include "web/platform_metrics.h"
#include "web/proxy_routes.h"
#include "web/release_routes.h"
#include "web/status_routes.h"

namespace slipway {
namespace {

constexpr std::chrono::seconds platform_grace{10};

bool has_live_key(const std::filesystem::path& home) {
  return has_ledger(home) &&
         std::ranges::any_of(list_keys(*open_ledger(home)), [](const AccessKey& key) { return !key.revoked; });
}

/// "Every address" is not one that can be connected to everywhere.
std::string reachable_url(const std::string& url) {
  std::optional<Origin> origin = origin_of(url);
  if (!origin || (origin->host != "0.0.0.0" && origin->host != "[::]")) return url;
  origin->host = origin->host == "[::]" ? "[::1]" : "127.0.0.1";
  return origin->text();
}

/// Whether `slipway serve` has the route too, so that a script may take its first 200 to mean that the model is there.
bool is_model_route(const ApiRoute& route) {
  return route.path == "/health" || (route.access != Access::anyone && !route.path.starts_with("/api/"));
}

HttpResponse answer_for_platform(const Api& api, const Gatekeeper& gatekeeper, const ForegroundShip& ship,
                                 PlatformMetrics& metrics, const HttpRequest& request) {
  const Stopwatch since_arrival;
  const ApiRoute* route = api.find(request);
  std::optional<HttpResponse> refusal = gatekeeper.refuse_foreign(request);
  if (!refusal && route != nullptr && is_model_route(*route) && ship.is_starting()) {
    refusal = error_response(503, "the model is still being shipped; try again shortly");
  }
  const auto identify = [&](const HttpRequest& asked) { return gatekeeper.identify(asked); };
  HttpResponse response = refusal ? std::move(*refusal) : Api::answer(route, request, identify);

  // Another site's page may neither frame these, to borrow a click, nor load them as a script or an image.
  response.headers.try_emplace("X-Frame-Options", "DENY");
  response.headers.try_emplace("X-Content-Type-Options", "nosniff");
  response.headers.try_emplace("Cross-Origin-Resource-Policy", "same-origin");
  if (!response.stream) response.headers.try_emplace("Cache-Control", "no-store");

  const auto count = [&metrics, route, since_arrival](int status) {
    metrics.count(route != nullptr ? route->path : "other", status, since_arrival.seconds());
  };
  if (!response.stream) {
    count(response.status);
    return response;
  }
  response.stream = [count, stream = std::move(response.stream)](const HttpResponse::Send& send) {
    try {
      stream(send);
    } catch (const ClientLeft&) {
      count(client_left_status);
      throw;
    }
    count(200);
  };
  return response;
}

}  // namespace

void check_options(const PlatformServerOptions& options) {
  check_options(options.platform);
  const AccessOptions& access = options.access;
  check_access_options(access);
  if (access.needs_keys() && access.api_key.empty() && !has_live_key(options.platform.home)) {
    throw Error{Kind::bad_input,
                "{}, so it needs a key; make one with `slipway key add OWNER --role admin`, or for chat alone set "
                "SLIPWAY_API_KEY or give --api-key",
                is_loopback(access.host) ? "the platform is to refuse requests without one"
                                         : fmt::format("other machines can reach {}", access.host)};
  }
}

void run_platform(const PlatformServerOptions& options, const std::function<void(const RunningPlatform&)>& on_ready) {
  check_options(options);
  const std::filesystem::path& home = options.platform.home;
  if (const auto running = find_platform(home)) throw HomeInUse{home, running->url};
  Listener listener{options.access.host, options.port};
  HttpServer server{listener};
  const PlatformAddress address{.url = reachable_url(listener.url()), .token = random_hex(32)};

  Platform platform{options.platform};
  Arena arena{platform};
  ForegroundShip ship{platform, options.for_ship};
  // With a connection of their own, requests never wait for the ledger's writers.
  const std::unique_ptr<Database> keys = open_ledger(home);
  const Gatekeeper gatekeeper{options.access, *keys, address.token};
  PlatformMetrics metrics{platform.router()};

  Api api;
  add_status_routes(api, gatekeeper, metrics, platform.options());
  add_proxy_routes(api, platform.router(), ship);
  add_release_routes(api, platform);
  add_arena_routes(api, arena);
  add_openapi_route(api);
  add_page_routes(api);

  platform.start(address.url, ship.predecessors());
  arena.start();
  std::optional<PublishedAddress> published;
  const auto announce = [&] {
    published.emplace(home, address);
    on_ready({listener.url(), address, ship});
  };
  server.run([&](const HttpRequest& request) { return answer_for_platform(api, gatekeeper, ship, metrics, request); },
             announce, platform_grace);
}

}  // namespace slipway

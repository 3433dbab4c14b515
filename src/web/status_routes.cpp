#include "web/status_routes.h"

#include <nlohmann/json.hpp>

#include <csignal>
#include <mutex>

#include "base/error.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

Json caller_json(const HttpRequest& request, const Gatekeeper& gatekeeper, const PlatformOptions& options) {
  Json me{{"owner", nullptr},
          {"role", nullptr},
          {"keys_required", gatekeeper.needs_keys()},
          {"source_folders", Json::array()},
          {"version", SLIPWAY_VERSION}};
  try {
    const Caller caller = gatekeeper.identify(request);
    me["owner"] = caller.owner;
    me["role"] = caller.is_admin ? "admin" : "user";
    if (caller.is_admin) {
      for (const auto& folder : options.source_folders) me["source_folders"].push_back(folder.native());
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::unauthorized) throw;
  }
  return me;
}

HttpResponse shut_down_for(const ApiCall& call) {
  if (!call.caller.is_local) return error_response(403, "only `slipway down` on its own machine stops the platform");
  // A second signal would end the process at once.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock{one_at_a_time};
  if (!interrupted()) std::raise(SIGTERM);
  return json_response({{"status", "stopping"}});
}

}  // namespace

void add_status_routes(Api& api, const Gatekeeper& gatekeeper, const PlatformMetrics& metrics,
                       const PlatformOptions& options) {
  api.add(
      {"GET", "/health", Access::anyone, [](const ApiCall& /*call*/) { return json_response({{"status", "ok"}}); }});
  api.add({"GET", "/metrics", Access::user, [&metrics](const ApiCall& /*call*/) {
             return HttpResponse{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics.text()};
           }});
  api.add({"GET", "/api/me", Access::anyone, [&gatekeeper, &options](const ApiCall& call) {
             return json_response(caller_json(call.request, gatekeeper, options));
           }});
  api.add({"POST", "/api/shutdown", Access::admin, shut_down_for});
}

}  // namespace slipway

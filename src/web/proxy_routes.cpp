#include "web/proxy_routes.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quoting.h"
#include "release/routed_replica.h"

namespace slipway {
namespace {

/// A replica calls itself by its release's id, and a client expects the name that it asked for. The member's text
/// cannot occur inside a string, where its quotes would be escaped.
class ModelRenamer {
 public:
  explicit ModelRenamer(const RoutedReply& reply)
      : from_{R"("model":)" + dump_json(reply.release)}, to_{R"("model":)" + dump_json(reply.model)} {}

  std::string operator()(std::string text) const {
    for (std::size_t at = 0; (at = text.find(from_, at)) != std::string::npos; at += to_.size()) {
      text.replace(at, from_.size(), to_);
    }
    return text;
  }

 private:
  std::string from_;
  std::string to_;
};

void relay_stream(const RoutedReply& reply, const HttpResponse::Send& send) {
  const ModelRenamer rename{reply};
  try {
    for (std::optional<std::string> lines = reply.body; lines; lines = reply.more()) send(rename(std::move(*lines)));
  } catch (const Error&) {
    // The first line break ends an event that the replica left open.
    send(fmt::format("\ndata: {}\n\n", current_error_response().body));
  }
}

HttpResponse proxied_response(RoutedReply reply) {
  HttpResponse response{
      .status = reply.status,
      .content_type = reply.content_type,
      .headers = {{"X-Slipway-Release", reply.release}, {"X-Slipway-Replica", std::to_string(reply.replica)}}};
  if (reply.more) {
    response.stream = [whole = std::move(reply)](const HttpResponse::Send& send) { relay_stream(whole, send); };
  } else {
    const ModelRenamer rename{reply};
    response.body = rename(std::move(reply.body));
  }
  return response;
}

HttpResponse proxy_call(Router& router, const ForegroundShip& ship, const std::string& path, const ApiCall& call) {
  const Field body = call.json();
  std::optional<std::string> model;
  if (body["model"] && !body["model"].text().empty()) model = body["model"].text();
  if (model && ship.is_placeholder(*model)) model.reset();
  try {
    return proxied_response(router.forward(model, path, body.json(), call.request.throw_if_abandoned));
  } catch (const NoReplica& error) {
    return error_response(503, error.what());
  }
}

/// Those that can answer now: the names first, and then the ids.
Json routed_models(const Router& router) {
  Json names = Json::array();
  Json ids = Json::array();
  for (const RoutedRelease& release : router.releases()) {
    const auto ready =
        std::ranges::find_if(release.replicas, [](const auto& each) { return each.server->is_healthy(); });
    if (ready == release.replicas.end()) continue;
    const auto entry = [&](const std::string& model) -> Json {
      return {{"id", model},           {"object", "model"},  {"created", release.opened},
              {"owned_by", "slipway"}, {"root", release.id}, {"max_model_len", ready->server->context_length()}};
    };
    for (const std::string& name : release.names) names.push_back(entry(name));
    ids.push_back(entry(release.id));
  }
  names.insert(names.end(), ids.begin(), ids.end());
  return names;
}

HttpResponse one_routed_model(const Router& router, const std::string& model) {
  for (const Json& each : routed_models(router)) {
    if (each.at("id") == model) return json_response(each);
  }
  throw Error{Kind::not_found, "no model {} is being served; GET /v1/models lists those that are",
              json_quoted(one_line(model))};
}

}  // namespace

void add_proxy_routes(Api& api, Router& router, const ForegroundShip& ship) {
  api.add({"GET", "/v1/models", Access::user, [&router](const ApiCall& /*call*/) {
             return json_response({{"object", "list"}, {"data", routed_models(router)}});
           }});
  api.add({"GET", "/v1/models/{id}", Access::user,
           [&router](const ApiCall& call) { return one_routed_model(router, call.id); }});
  for (const char* path : {"/v1/completions", "/v1/chat/completions", "/tokenize", "/apply-template"}) {
    api.add({"POST", path, Access::user,
             [&router, &ship, path](const ApiCall& call) { return proxy_call(router, ship, path, call); }});
  }
}

}  // namespace slipway

#include "release/nomad_api.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/quoting.h"
#include "base/url.h"

namespace slipway {

NomadApi::NomadApi(const std::optional<std::string>& name_space)
    : address_{environment_value({"NOMAD_ADDR"}).value_or("http://127.0.0.1:4646")},
      name_space_{name_space.value_or(environment_value({"NOMAD_NAMESPACE"}).value_or("default"))},
      scope_{"namespace=" + url_encode(name_space_)},
      plain_{.silence_timeout_s = 15, .authorities = environment_value({"NOMAD_CACERT"}), .throw_if_cancelled = [] {}} {
  const std::optional<Origin> origin = origin_of(address_);
  if (!origin) throw Error{Kind::bad_input, "NOMAD_ADDR must be an address such as https://nomad.example.org:4646"};
  shown_ = origin->text();
  while (address_.ends_with('/')) address_.pop_back();
  if (const auto region = environment_value({"NOMAD_REGION"})) scope_ += "&region=" + url_encode(*region);
  if (const auto token = environment_value({"NOMAD_TOKEN"})) {
    plain_.headers["Authorization"] = bearer(*token, "NOMAD_TOKEN");
  }
}

ClientResult NomadApi::send(const ClientRequest& request) {
  std::unique_ptr<HttpClient> client;
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
    client = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!client) client = std::make_unique<HttpClient>();
  ClientResult result = client->send(request);
  const std::scoped_lock lock{mutex_};
  idle_.push_back(std::move(client));
  return result;
}

std::optional<std::string> NomadApi::ask_text(std::string_view method, std::string_view path, std::string body) {
  ClientRequest request = plain_;
  request.method = method;
  request.url = fmt::format("{}/v1/{}{}{}", address_, path, path.contains('?') ? '&' : '?', scope_);
  request.body = std::move(body);
  ClientResult result = send(request);
  if (!result) {
    throw Error{Kind::environment, "cannot reach Nomad at {}: {}; check NOMAD_ADDR", shown_, result.error().reason};
  }
  if (result->succeeded()) return std::move(result->body);
  if (result->status == 404 && method != "PUT") return std::nullopt;
  const bool is_denied = result->status == 401 || result->status == 403;
  throw Error{Kind::environment,
              "Nomad at {} refused {} /v1/{} with status {}: {}{}",
              shown_,
              method,
              path.substr(0, path.find('?')),
              result->status,
              one_line(result->body, 600),
              is_denied ? "; check NOMAD_TOKEN and its policy" : ""};
}

Field NomadApi::ask(std::string_view method, std::string_view path, std::string body) {
  const std::string text = ask_text(method, path, std::move(body)).value_or("");
  Json document = Json::object();
  try {
    document["reply"] = text.empty() ? Json{} : parse_json(text, "its reply");
  } catch (const Error& error) {
    throw Error{Kind::environment, "{} does not answer as Nomad does ({}); check NOMAD_ADDR", shown_, error.what()};
  }
  // A list cannot be a Field's root.
  return Field{"Nomad", std::make_shared<const Json>(std::move(document))}["reply"];
}

}  // namespace slipway

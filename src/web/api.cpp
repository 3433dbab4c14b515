#include "web/api.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/quoting.h"

namespace slipway {
namespace {

struct PathMatch {
  std::string id;
  std::size_t literal_segments = 0;
};

/// A placeholder at the end also takes further segments, since not every client encodes the slash in "org/name".
std::optional<PathMatch> match_path(std::string_view pattern, std::span<const std::string> segments) {
  PathMatch match;
  for (const auto range : pattern | std::views::split('/') | std::views::drop(1)) {
    if (segments.empty()) return std::nullopt;
    const std::string_view part{range};
    std::size_t taken = 1;
    if (part.starts_with('{')) {
      if (pattern.ends_with(part)) taken = segments.size();
      match.id = fmt::to_string(fmt::join(segments.first(taken), "/"));
      if (match.id.empty()) return std::nullopt;
    } else {
      if (part != segments.front()) return std::nullopt;
      ++match.literal_segments;
    }
    segments = segments.subspan(taken);
  }
  return segments.empty() ? std::optional{match} : std::nullopt;
}

HttpResponse call_route(const ApiRoute* route, const HttpRequest& request, const Api::Identify& identify) {
  Caller caller = route != nullptr && route->access == Access::anyone ? Caller{} : identify(request);
  if (route == nullptr) {
    throw Error{Kind::not_found, "there is no route {}; /openapi.json lists them all", one_line(request.path)};
  }
  if (route->method != request.method) {
    HttpResponse refusal = error_response(405, fmt::format("{} does not take {}", route->path, request.method));
    refusal.headers["Allow"] = route->method;
    return refusal;
  }
  if (route->access == Access::admin && !caller.is_admin) {
    return error_response(403, "this needs an admin's key; `slipway key add OWNER --role admin` makes one");
  }
  std::optional<std::string> body = request.read_body();
  if (!body) return error_response(413, fmt::format("the body is larger than {}", format_bytes(max_body_bytes)));
  return route->handle({request, std::move(caller), match_path(route->path, request.segments)->id, std::move(*body)});
}

}  // namespace

Field ApiCall::json() const {
  return {"", std::make_shared<const Json>(body.empty() ? Json::object() : parse_json(body, "the body"))};
}

std::optional<std::string> ApiCall::query(std::string_view name) const {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::nullopt : std::optional{found->second};
}

void Api::add(ApiRoute route) { routes_.push_back(std::move(route)); }

const ApiRoute* Api::find(const HttpRequest& request) const {
  const ApiRoute* best = nullptr;
  std::pair<std::size_t, bool> best_fit;
  for (const ApiRoute& route : routes_) {
    const std::optional<PathMatch> match = match_path(route.path, request.segments);
    if (!match) continue;
    const std::pair fit{match->literal_segments, route.method == request.method};
    if (best == nullptr || fit > best_fit) std::tie(best, best_fit) = std::pair{&route, fit};
  }
  return best;
}

HttpResponse Api::answer(const ApiRoute* route, const HttpRequest& request, const Identify& identify) {
  try {
    return call_route(route, request, identify);
  } catch (const std::exception&) {
    return current_error_response();
  }
}

HttpResponse json_response(const Json& value, int status) { return {.status = status, .body = dump_json(value)}; }

}  // namespace slipway

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "web/http.h"

namespace slipway {

/// Who may call a route.
enum class Access { anyone, user, admin };

struct Caller {
  std::optional<std::string> owner;  ///< Of the key, if one was given.
  bool is_admin = false;
  bool is_local = false;  ///< Can read SLIPWAY_HOME, and so may name any path on this machine.
};

struct ApiCall {
  const HttpRequest& request;
  Caller caller;
  std::string id;    ///< What stood for `{id}` in the path.
  std::string body;  ///< Of a POST.

  /// The body as a JSON object. An empty body is an empty object.
  Field json() const;
  std::optional<std::string> query(std::string_view name) const;
};

struct ApiRoute {
  std::string method;
  std::string path;  ///< As in the OpenAPI description: "/api/releases/{id}/promote".
  Access access = Access::admin;
  std::function<HttpResponse(const ApiCall&)> handle;
};

/// The platform's routes, each open only to callers with its access. Add all of them before the first request.
class Api {
 public:
  /// Says who sent a request. Throws unauthorized.
  using Identify = std::function<Caller(const HttpRequest&)>;

  void add(ApiRoute route);
  const std::vector<ApiRoute>& routes() const { return routes_; }

  /// The route for the request's path and, if there is one, for its method. Null if there is none.
  const ApiRoute* find(const HttpRequest& request) const;

  /// Takes what find() gave. Errors become responses.
  static HttpResponse answer(const ApiRoute* route, const HttpRequest& request, const Identify& identify);

 private:
  std::vector<ApiRoute> routes_;
};

HttpResponse json_response(const Json& value, int status = 200);

}  // namespace slipway

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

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

/// The platform's routes behind its checks of Host, Origin and keys.
class Api {
 public:
  void add(ApiRoute route);
};

HttpResponse json_response(const Json& value, int status = 200);

}  // namespace slipway

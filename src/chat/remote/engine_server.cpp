#include "chat/remote/engine_server.h"

#include <utility>

namespace slipway {

ClientRequest EngineEndpoint::request(std::string_view path, std::string body) const {
  ClientRequest made{.method = body.empty() ? "GET" : "POST", .url = root + std::string{path}, .body = std::move(body)};
  if (!made.body.empty()) made.headers = {{"Content-Type", "application/json"}, {"Expect", ""}};
  if (!authorization.empty()) made.headers["Authorization"] = authorization;
  return made;
}

}  // namespace slipway

#include "web/http.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/progress.h"

namespace slipway {
namespace {

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

}  // namespace

HttpResponse error_response(int status, std::string_view message) {
  const Json error{{"message", message}, {"type", error_type(status)}, {"param", nullptr}, {"code", nullptr}};
  return {.status = status, .body = dump_json({{"error", error}})};
}

HttpResponse current_error_response() {
  try {
    throw;
  } catch (const ClientLeft&) {
    return error_response(client_left_status, "the client closed its side of the connection");
  } catch (const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    const Kind kind = error != nullptr ? error->kind() : Kind::environment;
    if (kind == Kind::environment) log_info("A request failed: {}", failure.what());
    return error_response(http_status(kind), failure.what());
  }
}

}  // namespace slipway

#include "web/openapi.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <utility>

namespace slipway {
namespace {

constexpr const char* openapi_yaml =
#include "web/assets/openapi.yaml.inc"
    ;

Json openapi_node(const YAML::Node& node) {
  if (node.IsScalar()) {
    const bool is_quoted = node.Tag() == "!";
    return !is_quoted && Json::accept(node.Scalar()) ? Json::parse(node.Scalar()) : Json(node.Scalar());
  }
  Json value;
  for (const auto& entry : node) {
    if (node.IsMap()) {
      value[entry.first.Scalar()] = openapi_node(entry.second);
    } else {
      value.push_back(openapi_node(entry));
    }
  }
  return value;
}

Json openapi_operation(const ApiRoute& route, Json operation) {
  if (route.path.contains("{id}")) operation["parameters"].push_back({{"$ref", "#/components/parameters/id"}});
  operation["responses"]["default"] = {{"$ref", "#/components/responses/Error"}};
  operation["security"] = Json::array();
  if (route.access != Access::anyone) {
    operation["security"].push_back({{"key", Json::array({route.access == Access::admin ? "admin" : "user"})}});
  }
  return operation;
}

Json openapi_document(const Api& api) {
  Json document = openapi_node(YAML::Load(openapi_yaml));
  document["info"]["version"] = SLIPWAY_VERSION;
  Json written = std::exchange(document["paths"], Json::object());
  for (const ApiRoute& route : api.routes()) {
    const char* method = route.method == "GET" ? "get" : "post";
    document["paths"][route.path][method] = openapi_operation(route, written[route.path][method]);
  }
  return document;
}

}  // namespace

void add_openapi_route(Api& api) {
  api.add(
      {"GET", "/openapi.json", Access::anyone,
       [text = dump_json(openapi_document(api), 1)](const ApiCall& /*call*/) { return HttpResponse{.body = text}; }});
}

}  // namespace slipway

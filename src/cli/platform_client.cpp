#include "cli/platform_client.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/url.h"
#include "release/home.h"
#include "release/remote_error.h"

namespace slipway {

PlatformClient::PlatformClient(const PlatformAddress& address)
    : url_{address.url}, connection_{std::make_unique<ReplicaConnection>(address.url, address.token)} {}

PlatformClient PlatformClient::connect() {
  if (std::optional<PlatformClient> client = connect_if_running()) return std::move(*client);
  throw Error{Kind::bad_input, "no platform is running in {}; start one with `slipway up`", slipway_home()};
}

std::optional<PlatformClient> PlatformClient::connect_if_running() {
  return find_platform(slipway_home()).transform([](const PlatformAddress& found) { return PlatformClient{found}; });
}

Json PlatformClient::get(std::string_view path) { return call(path, ""); }
Json PlatformClient::post(std::string_view path, const Json& body) { return call(path, dump_json(body)); }

Json PlatformClient::call(std::string_view path, std::string_view body) {
  std::string reply;
  try {
    connection_->send(path, body);
    while (connection_->read(reply, throw_if_interrupted)) continue;
  } catch (const ReplicaLost& loss) {
    throw_if_interrupted();
    throw Error{Kind::environment, "lost the platform at {} ({}); `slipway up` resumes what it was doing", url_,
                loss.what()};
  }
  if (connection_->status() / 100 == 2) return parse_json(reply, url_);
  throw_if_interrupted();
  throw remote_error(connection_->status(), reply);
}

std::string release_path(std::string_view id) {
  // Such segments would be taken for part of the path.
  if (id.empty() || id == "." || id == "..") {
    throw Error{Kind::not_found, "there is no release '{}'; `slipway list` shows the ids", id};
  }
  return "/api/releases/" + url_encode(id);
}

}  // namespace slipway

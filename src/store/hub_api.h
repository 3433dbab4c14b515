#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/field.h"
#include "base/json.h"
#include "store/hub_client.h"

namespace slipway {

/// An upload is given about 16 s of pauses, since giving up costs more than it does for a look-up.
inline constexpr int hub_upload_attempts = 7;

/// The exchanges of a push with the Hub. No error that it makes holds the token or a signed address. For one thread at
/// a time.
class HubApi {
 public:
  HubApi(const HubSettings& settings, const HubLocation& location);

  const HubSettings& settings() const { return settings_; }
  const HubLocation& location() const { return location_; }
  HubClient& client() { return client_; }

  std::string url(std::string_view route, const std::string& revision) const {
    return client_.api_url(route, revision);
  }
  /// Of a page for people, such as "commit/ID".
  std::string page(std::string_view path) const;

  ClientRequest json_post(std::string address, const Json& body) const;
  /// With the headers of the Git LFS protocol.
  ClientRequest lfs_post(std::string address, const Json& body) const;

  /// These retry what is transient.
  ClientResult get(const std::string& address);
  ClientResult send(const ClientRequest& request);

  /// Says why the attempt to do `action`, such as "create the repository", failed, and what to do.
  Error explain(const ClientResult& result, std::string_view action) const;

  /// What `reader` makes of a successful JSON reply. Throws for any other, and if it is not of the expected shape.
  template <typename Reader>
  auto read(const ClientResult& result, std::string_view action, const Reader& reader) const {
    if (!result || !result->succeeded()) throw explain(result, action);
    try {
      return reader(Field::parse("its reply", result->body));
    } catch (const Error& error) {
      if (error.kind() != Kind::bad_input) throw;
      throw Error{Kind::environment, "cannot {}, since {} does not act as a Hub ({}); check HF_ENDPOINT", action, host_,
                  printable(error.what())};
    }
  }

  /// The server's words on one line, without the token or any address's query.
  std::string printable(std::string text) const;

 private:
  HubSettings settings_;
  HubLocation location_;
  std::string host_;
  HubClient client_;
};

}  // namespace slipway

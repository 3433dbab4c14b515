#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace slipway {

using ClientHeaders = std::map<std::string, std::string, std::less<>>;

/// A body that is read as it is sent.
struct StreamedBody {
  std::uint64_t size = 0;
  /// Fills all of `out`. The offsets start again if the connection does. What it throws reaches the caller.
  std::function<void(std::uint64_t offset, std::span<std::byte> out)> read_at;
};

struct ClientRequest {
  std::string method = "GET";
  std::string url;
  ClientHeaders headers;
  std::string body;
  double silence_timeout_s = 60;              ///< How long the server may neither send nor take anything.
  std::optional<StreamedBody> streamed_body;  ///< In place of `body`.
  std::optional<std::string> authorities;     ///< A bundle to trust in place of the usual one.
  /// If it is set, it is called at every poll, and signals no longer end the request.
  std::function<void()> throw_if_cancelled;
};

struct ClientResponse {
  int status = 0;
  ClientHeaders headers;  ///< By lowercase name.
  std::string redirect;   ///< The absolute address that a redirect points to.
  std::string body;

  bool succeeded() const { return status / 100 == 2; }
  /// Empty if there is none.
  std::string header(std::string_view name) const;
  /// The whole number that a header starts with.
  std::optional<std::uint64_t> number(std::string_view name) const;
};

/// No complete response arrived.
struct ClientFailure {
  std::string reason;
  bool transient = false;  ///< Whether asking again could help.
};

using ClientResult = std::expected<ClientResponse, ClientFailure>;

/// Takes the body of a successful response piece by piece. What it throws ends the request and reaches the caller.
using BodySink = std::function<void(const ClientResponse& response, std::string_view piece)>;

/// Makes one request at a time and keeps its connections open. It honours the proxy variables, except for loopback,
/// and SSL_CERT_FILE, CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE and SSL_CERT_DIR.
class HttpClient {
 public:
  HttpClient();
  ~HttpClient();

  /// Follows no redirect, so that the caller decides where credentials go. A body that no sink takes is limited to
  /// 64 MB. Throws Kind::interrupted promptly.
  ClientResult send(const ClientRequest& request, const BodySink& sink = {});

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

/// Throws bad_input, naming `origin`, unless the secret can be sent as an Authorization header. Returns its value.
std::string bearer(std::string_view secret, std::string_view origin);

}  // namespace slipway

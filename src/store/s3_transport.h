#pragma once

#include <exception>
#include <optional>

#include "base/http_client.h"

namespace Aws::Http {
class HttpRequest;
}

/// The AWS SDK finds credentials and endpoints, signs, and reads and writes XML. Its requests go through HttpClient, so
/// that proxies, certificates, signals and stalls are handled as they are for the Hub.
namespace slipway {

/// Keeps the SDK started. Only what uses S3 has one, so no other command pays for the start.
class S3Sdk {
 public:
  S3Sdk();
  S3Sdk(const S3Sdk&) = delete;
  S3Sdk& operator=(const S3Sdk&) = delete;
  ~S3Sdk();
};

/// What passes around the SDK in one attempt at a request.
struct S3Exchange {
  std::optional<StreamedBody> body;  ///< Sent in place of the request's own.
  BodySink sink;
  bool outlasts_signals = false;

  std::optional<ClientResult> result;  ///< Without its body. Absent if the SDK sent nothing.
  std::exception_ptr thrown;           ///< By the body, the sink or a signal.
};

/// Joins an exchange to a request, as its ContinueRequestHandler: the one thing of the caller's own type that the SDK
/// hands on to its transport.
struct S3ExchangeLink {
  S3Exchange* exchange;

  bool operator()(const Aws::Http::HttpRequest* /*request*/) const { return true; }
};

}  // namespace slipway

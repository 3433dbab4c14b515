#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "base/http_client.h"

namespace slipway {

/// Nomad's HTTP API, as NOMAD_ADDR, NOMAD_TOKEN, NOMAD_NAMESPACE, NOMAD_REGION and NOMAD_CACERT describe it. Safe to
/// use from many threads. No signal ends a request, so that a job can be removed on the way out.
class NomadApi {
 public:
  /// Connects to nothing yet. Throws bad_input for a malformed address or token.
  explicit NomadApi(const std::optional<std::string>& name_space);

  const std::string& name_space() const { return name_space_; }

  /// Both give what is absent for a 404 to anything but a PUT. They throw Kind::environment with Nomad's reason, even
  /// for a refusal: a release that is serving must outlast an expired token.
  Field ask(std::string_view method, std::string_view path, std::string body = "");
  std::optional<std::string> ask_text(std::string_view method, std::string_view path, std::string body = "");

 private:
  ClientResult send(const ClientRequest& request);

  std::string address_;
  std::string shown_;  ///< Without any password.
  std::string name_space_;
  std::string scope_;
  ClientRequest plain_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpClient>> idle_;
};

}  // namespace slipway

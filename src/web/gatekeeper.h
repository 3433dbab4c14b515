#pragma once

#include <optional>
#include <string>
#include <vector>

#include "release/database.h"
#include "web/api.h"

namespace slipway {

struct AccessOptions {
  std::string host;                        ///< That the platform listens on.
  std::vector<std::string> allowed_hosts;  ///< The names by which it is reached, as through a proxy.
  std::string api_key;                     ///< A user's key that is not in the ledger.
  bool require_keys = false;

  /// Only a platform that nothing but this machine can reach goes without.
  bool needs_keys() const;
};

/// Throws bad_input for a name or a key that no request could carry.
void check_access_options(const AccessOptions& options);

/// For a URL that a caller over the network has named. Throws bad_input if the environment `variable` holds a key that
/// the platform would send there.
void refuse_to_lend_key(const char* variable);

/// Decides which requests reach the platform, and whose they are. Safe to use from many threads.
class Gatekeeper {
 public:
  Gatekeeper(const AccessOptions& options, Database& ledger, std::string_view local_token);

  /// A 403 for a request that another site's page may have made a browser send: one with that site's Origin, or with
  /// its name as the Host, which is what pointing the name at this machine gives.
  std::optional<HttpResponse> refuse_foreign(const HttpRequest& request) const;

  /// Throws unauthorized.
  Caller identify(const HttpRequest& request) const;

  bool needs_keys() const { return needs_keys_; }

 private:
  bool is_own_name(const std::string& name) const;

  Database& ledger_;
  bool needs_keys_;
  bool takes_any_host_;
  std::string bound_name_;
  std::vector<std::string> public_names_;
  std::string token_digest_;
  std::optional<std::string> api_key_digest_;
};

}  // namespace slipway

#include "web/gatekeeper.h"

#include <strings.h>

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/quoting.h"
#include "base/url.h"
#include "release/keys.h"
#include "web/listener.h"

namespace slipway {
namespace {

/// Reads "HOST" or "HOST:PORT" as the address that it would be with this scheme.
std::optional<Origin> parse_authority(const std::string& text, std::string_view scheme = "http") {
  if (text.find_first_of("/@?#*\\") != std::string::npos || text.contains('\0')) return std::nullopt;
  return origin_of(fmt::format("{}://{}", scheme, text));
}

/// A host as a request spells it. Empty if it is malformed.
std::string canonical_host(const std::string& text) {
  const bool is_bare_ipv6 = std::ranges::count(text, ':') > 1 && !text.starts_with('[');
  return parse_authority(is_bare_ipv6 ? fmt::format("[{}]", text) : text).value_or(Origin{}).host;
}

std::string_view bearer_secret(std::string_view authorization) {
  const std::string scheme{authorization.substr(0, 7)};
  if (::strcasecmp(scheme.c_str(), "Bearer ") != 0) return {};
  return authorization.substr(std::min(authorization.find_first_not_of(' ', scheme.size()), authorization.size()));
}

}  // namespace

bool AccessOptions::needs_keys() const {
  return require_keys || !api_key.empty() || !allowed_hosts.empty() || !is_loopback(host);
}

void check_access_options(const AccessOptions& options) {
  for (const std::string& name : options.allowed_hosts) {
    if (canonical_host(name).empty()) {
      throw Error{Kind::bad_input, "--allow-host takes one host's name, like models.example.com, not '{}'",
                  one_line(name)};
    }
  }
  if (!std::ranges::all_of(options.api_key, [](char character) { return character > ' ' && character <= '~'; })) {
    throw Error{Kind::bad_input, "the API key must be printable ASCII with no space or line break"};
  }
}

void refuse_to_lend_key(const char* variable) {
  if (!environment_value({variable})) return;
  throw Error{Kind::bad_input, "the URL would be sent the platform's {}, so only a command on its machine may name it",
              variable};
}

Gatekeeper::Gatekeeper(const AccessOptions& options, Database& ledger, std::string_view local_token)
    : ledger_{ledger},
      needs_keys_{options.needs_keys()},
      // Its names cannot be known, and a page that borrows one still has no key.
      takes_any_host_{options.allowed_hosts.empty() && !is_loopback(options.host)},
      bound_name_{canonical_host(options.host)},
      token_digest_{key_digest(local_token)} {
  for (const std::string& name : options.allowed_hosts) public_names_.push_back(canonical_host(name));
  if (!options.api_key.empty()) api_key_digest_ = key_digest(options.api_key);
}

bool Gatekeeper::is_own_name(const std::string& name) const {
  if (name.empty()) return false;
  // Nobody can point an address elsewhere, and probes and scrapers know the platform by one.
  const bool is_address = name.starts_with('[') || name.find_first_not_of("0123456789.") == std::string::npos;
  return takes_any_host_ || Origin{.host = name}.is_loopback() || name == bound_name_ || (needs_keys_ && is_address) ||
         std::ranges::contains(public_names_, name);
}

std::optional<HttpResponse> Gatekeeper::refuse_foreign(const HttpRequest& request) const {
  // A browser always sends one.
  const std::optional<std::string> host = request.header("Host");
  if (host && !is_own_name(canonical_host(*host))) {
    return error_response(403, fmt::format("this platform does not answer to the Host '{}'; use its address, or start "
                                           "it with --allow-host NAME",
                                           one_line(*host)));
  }
  const std::optional<std::string> sender = request.header("Origin");
  if (!sender) return std::nullopt;
  const std::optional<Origin> page = origin_of(*sender);
  if (page &&
      (page == parse_authority(host.value_or(""), page->scheme) || std::ranges::contains(public_names_, page->host))) {
    return std::nullopt;
  }
  return error_response(403, fmt::format("a page from the Origin '{}' may not call this platform", one_line(*sender)));
}

Caller Gatekeeper::identify(const HttpRequest& request) const {
  const std::string_view secret = bearer_secret(request.authorization);
  if (!secret.empty()) {
    const std::string given = key_digest(secret);
    if (given == token_digest_) return {.is_admin = true, .is_local = true};
    if (given == api_key_digest_) return {};
  }
  if (looks_like_key(secret)) {
    const std::optional<AccessKey> key = find_key(ledger_, secret);
    if (!key) throw Error{Kind::unauthorized, "the API key is not this platform's, or has been revoked"};
    return {.owner = key->owner, .is_admin = key->role == "admin"};
  }
  // OpenAI's clients insist on sending some key.
  if (!needs_keys_) return {.is_admin = true};
  if (!secret.empty()) throw Error{Kind::unauthorized, "the API key is not this platform's"};
  throw Error{Kind::unauthorized, "this platform needs an API key; send it as 'Authorization: Bearer KEY'"};
}

}  // namespace slipway

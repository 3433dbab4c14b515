#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace slipway {

/// Where an address leads. Credentials meant for one origin never go to another.
struct Origin {
  std::string scheme;
  std::string host;  ///< In lowercase; an IPv6 address has its brackets.
  std::string port;

  bool operator==(const Origin&) const = default;
  bool is_loopback() const;
  /// "https://example.org", with the port unless it is the scheme's own.
  std::string text() const;
};

/// Nothing unless `url` is a well-formed http or https address.
std::optional<Origin> origin_of(const std::string& url);

/// An OpenAI-compatible server's address without the "/v1" that its clients are given.
std::string server_root(std::string url);

/// Percent-encodes all but unreserved characters and those in `keep`.
std::string url_encode(std::string_view text, std::string_view keep = "");

}  // namespace slipway

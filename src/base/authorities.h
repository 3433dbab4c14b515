#pragma once

#include <optional>
#include <string>

namespace slipway {

/// The bundle of certificate authorities to trust: that of SSL_CERT_FILE, CURL_CA_BUNDLE or REQUESTS_CA_BUNDLE, else
/// the system's, else the one that is installed with the program. Nothing leaves the choice to libcurl, whose default
/// lies in the environment that it was installed in.
std::optional<std::string> trusted_authorities();

}  // namespace slipway

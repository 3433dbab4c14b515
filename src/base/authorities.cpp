#include "base/authorities.h"

#include <filesystem>
#include <system_error>

#include "base/environment.h"
#include "base/subprocess.h"

namespace slipway {

std::optional<std::string> trusted_authorities() {
  if (auto named = environment_value({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"})) return named;
  // Kept, since the program no longer has a path once an upgrade has replaced it.
  static const std::string installed = own_program().parent_path().parent_path() / "share/slipway/cacert.pem";
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", installed.c_str()}) {
    std::error_code ignored;
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return std::nullopt;
}

}  // namespace slipway

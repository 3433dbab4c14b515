#include "web/api_key.h"

#include <strings.h>

#include "base/error.h"
#include "base/hash.h"

namespace slipway {

void check_api_key(std::string_view key, std::string_view authorization) {
  if (key.empty()) return;
  const std::string scheme{authorization.substr(0, 7)};
  if (::strcasecmp(scheme.c_str(), "Bearer ") != 0) {
    throw Error{Kind::unauthorized, "this server needs an API key; send it as 'Authorization: Bearer KEY'"};
  }
  // The time taken to compare digests says nothing about the key.
  if (sha256_of(authorization.substr(scheme.size())) != sha256_of(key)) {
    throw Error{Kind::unauthorized, "the API key is not this server's"};
  }
}

}  // namespace slipway

#include "base/random.h"

#include <fmt/ranges.h>
#include <openssl/rand.h>

#include <vector>

#include "base/error.h"

namespace slipway {

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> drawn(bytes);
  if (RAND_bytes(drawn.data(), static_cast<int>(bytes)) != 1) {
    throw Error{Kind::environment, "the system has no source of random numbers"};
  }
  return fmt::format("{:02x}", fmt::join(drawn, ""));
}

}  // namespace slipway

#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.h"

namespace slipway {

/// Whether the address that `host` stands for is reachable only from this machine. Throws bad_input if there is none.
bool is_loopback(const std::string& host);

/// A listening TCP socket that no other process shares.
class Listener {
 public:
  /// Port 0 takes a free one. A name with addresses of both families gets its IPv4 one. Throws if the port is in use.
  Listener(const std::string& host, std::uint16_t port);

  /// "http://HOST:PORT"
  const std::string& url() const { return url_; }

  /// Hands the socket over to a caller who will close it.
  int release() { return socket_.release(); }

 private:
  Descriptor socket_;
  std::string url_;
};

}  // namespace slipway

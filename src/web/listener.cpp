#include "web/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace slipway {
namespace {

struct Address {
  union {
    sockaddr_in6 v6{};
    sockaddr_in v4;
    sockaddr any;
  };
  socklen_t size = 0;

  bool is_v4() const { return any.sa_family == AF_INET; }
  in_port_t& port() { return is_v4() ? v4.sin_port : v6.sin6_port; }
};

Address resolve(const std::string& host) {
  int status = 0;
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    status = ::getaddrinfo(host.c_str(), nullptr, &hints, &found);
    if (status != 0) continue;
    Address address{.size = found->ai_addrlen};
    std::memcpy(&address.v6, found->ai_addr, address.size);
    ::freeaddrinfo(found);
    return address;
  }
  throw Error{Kind::bad_input, "cannot find the host '{}': {}; give --host an address of this machine, like 127.0.0.1",
              host, ::gai_strerror(status)};
}

std::string host_and_port(const std::string& host, std::uint16_t port) {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

Error listen_error(int code, const std::string& where) {
  if (code == EADDRINUSE) {
    return Error{Kind::environment, "cannot listen on {}: the port is in use; stop what uses it or give another --port",
                 where};
  }
  return Error{Kind::environment, "cannot listen on {}: {}; give another --host or --port", where,
               std::generic_category().message(code)};
}

}  // namespace

bool is_loopback(const std::string& host) {
  const Address address = resolve(host);
  if (address.is_v4()) return ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
}

Listener::Listener(const std::string& host, std::uint16_t port) {
  Address address = resolve(host);
  address.port() = htons(port);
  socket_ = Descriptor{::socket(address.any.sa_family, SOCK_STREAM, 0)};
  const int number = socket_.get();
  // SO_REUSEADDR lets a restart take the port at once. Unlike SO_REUSEPORT, it does not hide a live server.
  const int on = 1;
  if (number < 0 || ::fcntl(number, F_SETFD, FD_CLOEXEC) != 0 ||
      ::setsockopt(number, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(number, &address.any, address.size) != 0 || ::listen(number, SOMAXCONN) != 0 ||
      ::getsockname(number, &address.any, &address.size) != 0) {
    const int code = errno;
    throw listen_error(code, host_and_port(host, port));
  }
  url_ = "http://" + host_and_port(host, ntohs(address.port()));
}

}  // namespace slipway

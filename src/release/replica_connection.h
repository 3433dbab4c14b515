#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace slipway {

/// A replica could not be reached, or did not finish its reply.
struct ReplicaLost : std::runtime_error {
  ReplicaLost(const std::string& reason, bool reached) : std::runtime_error{reason}, was_reached{reached} {}

  bool was_reached;  ///< It may have seen the request.
};

/// A kept-alive connection to a replica, for one request at a time. Unlike HttpClient's, its reply is pulled, so that
/// the reader can answer its own client with the status before it takes the rest. Destroying it in the middle of a
/// reply closes the socket, which tells the replica to stop.
class ReplicaConnection {
 public:
  /// Called at least ten times a second while waiting. It ends the wait by throwing.
  using Watch = std::function<void()>;

  ReplicaConnection(std::string root, std::string_view key);
  ~ReplicaConnection();

  /// A POST, or with no body a GET. The reply before it must have been read to its end.
  void send(std::string_view path, std::string_view body);

  /// Waits for more of the body and appends it. Returns false once all of it is there. Throws ReplicaLost.
  bool read(std::string& body, const Watch& watch);

  /// Both are known once read() has returned.
  int status() const;
  std::string content_type() const;

 private:
  struct Handles;

  std::string root_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace slipway

#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "store/s3_client.h"

namespace slipway {

/// Picks a range of an object out of one reply, which may be that range or the whole object.
class S3Range {
 public:
  /// Thrown from receive() to end a reply that goes on past the range.
  struct Enough : std::exception {};

  S3Range(const S3Object& object, std::uint64_t offset, std::uint64_t end,
          const std::function<void(std::string_view)>& take)
      : object_{object}, position_{offset}, end_{end}, take_{take} {}

  /// Of the next byte that is wanted.
  std::uint64_t position() const { return position_; }
  void receive(const ClientResponse& response, std::string_view piece);

 private:
  std::uint64_t bytes_to_skip(const ClientResponse& response) const;

  const S3Object& object_;
  std::uint64_t position_;
  std::uint64_t end_;
  const std::function<void(std::string_view)>& take_;
  std::optional<std::uint64_t> to_skip_;
};

Error changed_while_read(const S3Address& address);

}  // namespace slipway

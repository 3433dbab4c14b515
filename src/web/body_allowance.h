#pragma once

#include <atomic>
#include <cstddef>

namespace slipway {

/// One request's share of the memory that a server gives to all large bodies together. Small ones always have room,
/// so that large ones cannot starve them.
class BodyAllowance {
 public:
  static constexpr std::size_t small_bytes = 64'000;
  static constexpr std::size_t shared_bytes = 512'000'000;

  /// `in_use` is the server's count, for all of its requests.
  explicit BodyAllowance(std::atomic<std::size_t>& in_use) : in_use_{in_use} {}
  BodyAllowance(const BodyAllowance&) = delete;
  BodyAllowance& operator=(const BodyAllowance&) = delete;
  ~BodyAllowance() { release(); }

  /// False if there is no room for the body to grow to this size.
  bool cover(std::size_t body_bytes) {
    if (body_bytes <= small_bytes) return true;
    const std::size_t more = body_bytes - held_;
    held_ = body_bytes;
    return (in_use_ += more) <= shared_bytes;
  }

  void release() {
    in_use_ -= held_;
    held_ = 0;
  }

 private:
  std::atomic<std::size_t>& in_use_;
  std::size_t held_ = 0;
};

}  // namespace slipway

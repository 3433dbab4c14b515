#pragma once

#include <condition_variable>
#include <cstdint>
#include <future>
#include <mutex>
#include <string>

#include "base/file.h"

namespace slipway {

/// The SHA-256 of a file that is being appended to, computed on a thread of its own, so that a download and its hash
/// take as long as the slower of them. It reads the bytes back, and holds none up. The file must outlive it.
class TrailingHash {
 public:
  explicit TrailingHash(const File& file);
  TrailingHash(const TrailingHash&) = delete;
  TrailingHash& operator=(const TrailingHash&) = delete;
  ~TrailingHash();

  /// The file's first `size` bytes are written, and will not change.
  void extend_to(std::uint64_t size);

  /// Waits for the digest of all that was announced. Call it once.
  std::string finish();

 private:
  enum class State { growing, whole, abandoned };

  std::string follow(const File& file);
  void end(State state);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t size_ = 0;
  State state_ = State::growing;
  std::future<std::string> digest_;  ///< Last, since its destructor waits for the thread that uses the others.
};

}  // namespace slipway

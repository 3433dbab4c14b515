#include "base/trailing_hash.h"

#include <algorithm>
#include <vector>

#include "base/hash.h"
#include "base/interrupt.h"

namespace slipway {

TrailingHash::TrailingHash(const File& file)
    : digest_{std::async(std::launch::async, [this, &file] { return follow(file); })} {}

TrailingHash::~TrailingHash() { end(State::abandoned); }

void TrailingHash::extend_to(std::uint64_t size) {
  const std::scoped_lock lock{mutex_};
  size_ = size;
  changed_.notify_one();
}

std::string TrailingHash::finish() {
  end(State::whole);
  return digest_.get();
}

void TrailingHash::end(State state) {
  const std::scoped_lock lock{mutex_};
  state_ = state;
  changed_.notify_one();
}

std::string TrailingHash::follow(const File& file) {
  Hasher hasher;
  std::vector<std::byte> buffer(256 << 10);
  for (std::uint64_t done = 0;;) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return size_ - done >= buffer.size() || state_ != State::growing; });
    if (state_ == State::abandoned || done == size_) return hasher.finish();
    const auto piece = std::span{buffer}.first(std::min<std::uint64_t>(buffer.size(), size_ - done));
    lock.unlock();
    throw_if_interrupted();
    file.read_at(done, piece);
    hasher.update(piece);
    done += piece.size();
  }
}

}  // namespace slipway

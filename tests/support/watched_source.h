#pragma once

#include <mutex>
#include <vector>

#include "base/byte_source.h"

namespace slipway {

/// Notes every read of another source.
class WatchedSource final : public ByteSource {
 public:
  struct Read {
    std::uint64_t offset;
    std::uint64_t size;
  };

  explicit WatchedSource(SharedBytes inner) : inner_{std::move(inner)} {}

  std::string name() const override { return inner_->name(); }
  std::uint64_t size() const override { return inner_->size(); }

  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    inner_->read_at(offset, out);
    const std::scoped_lock lock{mutex_};
    reads_.push_back({offset, out.size()});
  }

  const std::vector<Read>& reads() const { return reads_; }

 private:
  SharedBytes inner_;
  mutable std::mutex mutex_;
  mutable std::vector<Read> reads_;
};

}  // namespace slipway

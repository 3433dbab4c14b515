#pragma once

#include <cstddef>
#include <span>

#include "base/arithmetic.h"

namespace slipway::kernels {

/// Asks for weights before a product needs them, evenly spread over its work, so that memory and arithmetic overlap.
class ReadAhead {
 public:
  /// The product reads `group` in so many `passes`, and calls step() `steps` times in each.
  /// With one pass it runs a little ahead of the product, and with more it fetches the group that follows.
  ReadAhead(std::span<const std::byte> group, std::size_t passes, std::size_t steps)
      : next_{group.data() + (passes == 1 ? near_bytes : group.size())},
        end_{next_ + group.size()},
        lines_{divide_up(group.size() / line_bytes, passes * steps)} {}

  void step() {
    if (next_ >= end_) return;
    for (std::size_t line = 0; line < lines_; ++line, next_ += line_bytes) __builtin_prefetch(next_, 0, 2);
  }

 private:
  static constexpr std::size_t line_bytes = 64;
  static constexpr std::size_t near_bytes = 4096;

  const std::byte* next_;
  const std::byte* end_;
  std::size_t lines_;
};

}  // namespace slipway::kernels

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"

namespace slipway {

/// Buffered reading of a range of a source, which must outlive it. Never reads outside the range. Going past its end
/// throws bad_input.
class ByteCursor {
 public:
  ByteCursor(const ByteSource& source, std::uint64_t begin, std::uint64_t end)
      : source_{source}, position_{begin}, end_{end} {}

  std::uint64_t position() const { return position_; }
  std::uint64_t left() const { return end_ - position_; }

  /// `position` must be in the range, or at its end.
  void seek(std::uint64_t position) { position_ = position; }
  void skip(std::uint64_t bytes);

  void read(std::span<std::byte> out);
  std::string text(std::size_t bytes);

  /// An unsigned little-endian number of up to 8 bytes.
  std::uint64_t number(std::size_t bytes);

 private:
  void require(std::uint64_t bytes) const;

  const ByteSource& source_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::vector<std::byte> buffer_;
  std::uint64_t buffer_start_ = 0;
};

}  // namespace slipway

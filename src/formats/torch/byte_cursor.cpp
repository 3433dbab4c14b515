#include "formats/torch/byte_cursor.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {
namespace {

constexpr std::uint64_t buffer_bytes = 64 << 10;

}  // namespace

void ByteCursor::require(std::uint64_t bytes) const {
  if (bytes <= left()) return;
  throw Error{Kind::bad_input,
              "needs {} bytes at byte {} but {} remain; the file is truncated or damaged, so copy or download it again",
              bytes, position_, left()};
}

void ByteCursor::skip(std::uint64_t bytes) {
  require(bytes);
  position_ += bytes;
}

void ByteCursor::read(std::span<std::byte> out) {
  require(out.size());
  while (!out.empty()) {
    if (position_ < buffer_start_ || position_ - buffer_start_ >= buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(std::min(buffer_bytes, left()));
      source_.read_at(position_, buffer_);
    }
    const auto buffered = std::span{buffer_}.subspan(position_ - buffer_start_);
    const std::size_t count = std::min(out.size(), buffered.size());
    std::ranges::copy(buffered.first(count), out.begin());
    out = out.subspan(count);
    position_ += count;
  }
}

std::string ByteCursor::text(std::size_t bytes) {
  require(bytes);
  std::string content(bytes, '\0');
  read(std::as_writable_bytes(std::span{content}));
  return content;
}

std::uint64_t ByteCursor::number(std::size_t bytes) {
  std::uint64_t value = 0;
  read(std::as_writable_bytes(std::span{&value, 1}).first(bytes));
  return value;
}

}  // namespace slipway

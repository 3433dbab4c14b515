#include "base/hash_source.h"

#include <algorithm>
#include <vector>

#include "base/interrupt.h"

namespace slipway {

void hash_source(const ByteSource& source, Hasher& hasher, Progress* progress) {
  constexpr std::uint64_t piece_bytes = 256 << 10;  // Stays in the cache between the read and the hash.
  const std::uint64_t size = source.size();
  std::vector<std::byte> buffer(std::min(size, piece_bytes));
  for (std::uint64_t offset = 0; offset < size; offset += piece_bytes) {
    throw_if_interrupted();
    const auto piece = std::span{buffer}.first(std::min(piece_bytes, size - offset));
    source.read_at(offset, piece);
    hasher.update(piece);
    if (progress != nullptr) progress->advance(piece.size());
  }
}

std::string sha256_of_source(const ByteSource& source, Progress* progress) {
  Hasher hasher;
  hash_source(source, hasher, progress);
  return hasher.finish();
}

std::string git_blob_id(const ByteSource& source, Progress* progress, Hasher::Algorithm algorithm) {
  Hasher hasher{algorithm};
  hasher.update(fmt::format("blob {}{}", source.size(), '\0'));
  hash_source(source, hasher, progress);
  return hasher.finish();
}

}  // namespace slipway

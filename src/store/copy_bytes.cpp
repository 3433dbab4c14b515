#include "store/copy_bytes.h"

#include <algorithm>
#include <vector>

#include "base/interrupt.h"

namespace slipway {

void copy_bytes(const ByteSource& source, File target, Progress& progress) {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(source.size(), 1 << 20));
  for (std::uint64_t offset = 0, size = source.size(); offset < size; offset += buffer.size()) {
    throw_if_interrupted();
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - offset));
    source.read_at(offset, buffer);
    target.write_at(offset, buffer);
    progress.advance(buffer.size());
  }
}

}  // namespace slipway

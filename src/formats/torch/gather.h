#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_source.h"

namespace slipway {

/// One dimension of a box of elements. Its steps are in bytes.
struct GatherAxis {
  std::size_t count = 1;
  std::size_t source_step = 0;
  std::size_t out_step = 0;
};

/// Copies the box that begins at `offset` to `out`, through a small buffer. Elements that lie close together in the
/// source share a read, in whatever order the axes are. An element has 1, 2, 4 or 8 bytes.
void gather_box(const ByteSource& source, std::uint64_t offset, std::vector<GatherAxis> axes, std::size_t element_bytes,
                std::byte* out);

}  // namespace slipway

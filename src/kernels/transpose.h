#pragma once

#include <cstddef>
#include <span>

namespace slipway::kernels {

/// Makes each column of the dense matrix `in` a row of `out`, where rows start `out_stride` values apart. A value has
/// 2 or 4 bytes, and neither side needs alignment.
void transpose(std::span<const std::byte> in, std::size_t columns, std::size_t value_bytes, std::byte* out,
               std::size_t out_stride);

}  // namespace slipway::kernels

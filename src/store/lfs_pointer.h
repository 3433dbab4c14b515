#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/byte_source.h"

namespace slipway {

inline constexpr std::uint64_t max_lfs_pointer_bytes = 1024;

/// What a clone holds in place of a large file that was not downloaded.
struct LfsPointer {
  std::string sha256;
  std::uint64_t size = 0;
};

/// Nothing if the file is not a pointer. Throws bad_input if it only starts like one.
std::optional<LfsPointer> read_lfs_pointer(const ByteSource& file);

/// Throws bad_input, saying how to get the content, if the file is a pointer.
void refuse_lfs_pointer(const ByteSource& file);

/// The pointer that git-lfs writes for such a file.
SharedBytes lfs_pointer_for(const std::string& sha256, std::uint64_t size);

}  // namespace slipway

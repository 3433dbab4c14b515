#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace slipway {

/// Throws environment if the disk that holds `place`, or would hold it, has no room for this much. `remedy` is what
/// the user can do other than make room.
void require_disk_space(const std::filesystem::path& place, std::uint64_t bytes, std::string_view remedy);

}  // namespace slipway

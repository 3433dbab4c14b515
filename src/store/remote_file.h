#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/byte_source.h"

namespace slipway {

/// Gives exactly these bytes of a file on a server, or throws.
using RangeReader = std::function<std::string(std::uint64_t offset, std::uint64_t size)>;

/// Meant for headers: the bytes are not cached, and no hash can check them. Readers take a header in several small
/// reads, so it asks for at least `least_bytes` and keeps the last reply.
SharedBytes open_remote_file(std::string name, std::uint64_t size, std::uint64_t least_bytes, RangeReader read);

}  // namespace slipway

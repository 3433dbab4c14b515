#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace slipway {

/// The standard alphabet, with padding and without line breaks. For pieces of well under 2 GB.
std::string base64_encode(std::span<const std::byte> bytes);

}  // namespace slipway

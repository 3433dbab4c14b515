#pragma once

#include <string>

namespace slipway {

/// That many bytes that nobody can guess, in lowercase hexadecimal.
std::string random_hex(std::size_t bytes);

}  // namespace slipway

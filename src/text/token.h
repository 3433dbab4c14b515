#pragma once

#include <cstdint>

namespace slipway {

using Token = std::int32_t;

}  // namespace slipway

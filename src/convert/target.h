#pragma once

#include <string>
#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

/// What a conversion writes: a GGUF file whose matrices have this type.
struct Target {
  DType dtype = DType::q8_0;
};

/// Reads a TARGET such as "gguf:q8_0". Throws bad_input, listing those that exist.
Target parse_target(std::string_view text);

/// As parse_target reads it.
std::string target_name(const Target& target);

}  // namespace slipway

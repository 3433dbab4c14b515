#pragma once

#include <vector>

#include "base/json.h"
#include "model/spec.h"

namespace slipway {

inline constexpr std::size_t max_layers = 4096;

/// Reads config.json as transformers does. Throws bad_input, naming the key, for a value that is malformed, absurd or
/// not supported.
ModelSpec read_config(const Json& config);

/// A config from which transformers builds this model. Fields that the architecture has no key for are left out.
Json write_config(const ModelSpec& spec);

/// Which layers slide if all do but the last of each period.
std::vector<bool> periodic_layers(std::size_t layers, std::size_t period);

}  // namespace slipway

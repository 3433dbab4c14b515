#pragma once

#include "base/json.h"
#include "model/spec.h"

namespace slipway {

/// Reads config.json as transformers does. Throws bad_input, naming the key, for a value that is malformed, absurd or
/// not supported.
ModelSpec read_config(const Json& config);

/// A config from which transformers builds this model. Fields that the architecture has no key for are left out.
Json write_config(const ModelSpec& spec);

}  // namespace slipway

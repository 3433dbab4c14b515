#pragma once

#include <string>
#include <string_view>

#include "release/platform_parts.h"

/// Variants that are added to a release that exists. However that ends, the release's status stays as it is.
namespace slipway {

/// Records the variant and starts building it. Throws bad_input if the release cannot have it.
void begin_variant(PlatformParts& parts, const std::string& id, const std::string& name, std::string_view target,
                   bool force);

/// Goes on with the variant that an earlier platform was adding, if there is one.
void resume_variant(PlatformParts& parts, const std::string& id);

/// Returns when none is being built.
void cancel_variant(PlatformParts& parts, const std::string& id);

}  // namespace slipway

#pragma once

#include <string>

#include "release/platform_parts.h"

namespace slipway {

/// Removes all that a release has in the store and in the staging folder.
void free_artifacts(PlatformParts& parts, const std::string& id);

/// For a platform that is starting: removes the staging folders that no release will resume from.
void clear_abandoned_staging(PlatformParts& parts);

}  // namespace slipway

#pragma once

#include <string>

#include "release/platform_parts.h"
#include "release/stage_list.h"

/// The stages that measure a running release. Each notes what it found in the record, and throws check_failed if that
/// is not good enough.
namespace slipway {

/// A few requests of the release's own size, one at a time.
StageEnd check_under_stress(PlatformParts& parts, const std::string& id);

/// On a replica of its own, which is gone when this ends.
StageEnd profile_release(PlatformParts& parts, const std::string& id);

StageEnd score_release(PlatformParts& parts, const std::string& id);

}  // namespace slipway

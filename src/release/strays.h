#pragma once

#include <string>
#include <string_view>

#include "release/platform_parts.h"

/// Replicas on a cluster that no release wants: the platform was killed, or the cluster was away, when they were to go.
namespace slipway {

/// Follows a release's id in that of the deployment that its profile runs on.
inline constexpr std::string_view profile_suffix = "-profile";

/// For callers that cannot stop to fail. It logs what goes wrong, and leaves the replicas as strays.
void remove_or_leave_stray(PlatformParts& parts, const std::string& id, const std::string& deployment) noexcept;

/// Removes strays now and from time to time, until the platform ends.
void start_removing_strays(PlatformParts& parts);

}  // namespace slipway

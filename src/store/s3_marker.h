#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "store/s3_client.h"

/// What keeps a folder's earlier release readable while a push replaces it, and after one that was cut off.
namespace slipway {

/// An object of this name is in each folder whose files a push is changing.
inline constexpr std::string_view s3_marker_name = ".slipway-unfinished";

/// The entries that change, each with the ETag that it had, or with nothing if it is new. A subfolder's name ends in a
/// slash. Those with an ETag were set aside before the marker was written.
using S3Marker = std::map<std::string, std::optional<std::string>>;

std::string write_s3_marker(const S3Marker& marker);
S3Marker read_s3_marker(S3Client& client, const S3Object& object);

/// Makes one level's listing that of the last whole release. Returns whether it had a marker.
bool rewind_to_whole_release(S3Client& client, S3Listing& listing);

}  // namespace slipway

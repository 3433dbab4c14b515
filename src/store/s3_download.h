#pragma once

#include <filesystem>

#include "base/progress.h"
#include "store/s3_client.h"

namespace slipway {

/// A larger object is downloaded in several ranges at once.
inline constexpr std::uint64_t s3_range_bytes = 8 << 20;

/// Puts the object at `blob` once it is whole, durable and has the SHA-256, or failing that the MD5, of `expected`.
/// Goes on from what an earlier run left in `blob`.incomplete. The caller holds a lock on it.
void download_from_s3(S3Client& client, const S3Object& object, const S3Hashes& expected,
                      const std::filesystem::path& blob, Progress& progress);

}  // namespace slipway

#pragma once

#include <filesystem>
#include <string>

#include "base/progress.h"
#include "store/hub_client.h"

namespace slipway {

/// Downloads a file to `blob`, which appears only once its size and hash are right. What has arrived is kept in
/// BLOB.incomplete, for this call's retries and for the next call. The caller holds the blob's lock.
void download_blob(HubClient& client, const std::string& commit, const std::string& path, const HubFile& file,
                   const std::filesystem::path& blob, Progress& progress);

}  // namespace slipway

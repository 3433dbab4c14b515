#pragma once

#include <vector>

#include "store/hub_api.h"
#include "store/push_file.h"

namespace slipway {

/// Brings the files into the repository's LFS store, several parts at a time and straight from disk. What the store
/// has, and the parts that an earlier run sent, are not sent again.
void upload_to_hub_lfs(HubApi& api, std::vector<PushFile> files, bool create_pr);

}  // namespace slipway

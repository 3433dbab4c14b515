#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/hub_api.h"
#include "store/hub_upload_journal.h"
#include "store/push_file.h"

namespace slipway {

/// A file that the LFS store lacks.
struct HubWantedFile {
  PushFile file;
  HubUploadSession session;
  std::string verify_url;  ///< Empty if the server asks for no confirmation.
};

/// Asks the Git LFS batch API where to send the files, which all differ. Those that it has already are left out.
std::vector<HubWantedFile> ask_hub_lfs_batch(HubApi& api, std::span<const PushFile> files, bool create_pr);

}  // namespace slipway

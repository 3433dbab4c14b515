#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/hub_api.h"
#include "store/push_file.h"

/// The Hub's routes that a push needs, apart from the transfer and the commit.
namespace slipway {

/// A branch as the server has it now. Nothing here comes from the cache.
struct HubHead {
  enum class Missing { nothing, repository, revision };

  Missing missing = Missing::nothing;
  bool is_public = false;  ///< Only if the server says so.
  std::string commit;      ///< Empty if the server does not say.
  HubListing files;        ///< Those under the location's subfolder, by their paths within it.
};

HubHead read_hub_head(HubApi& api, const std::string& revision);

/// Neither fails if it exists.
void create_hub_repository(HubApi& api, bool is_private);
void create_hub_branch(HubApi& api);

/// Throws bad_input for a card whose metadata would make the Hub refuse the commit.
void validate_hub_card(HubApi& api, const PushFile& card);

/// The numbers of the open pull requests that have this title. Empty also where the server cannot list them.
std::vector<std::int64_t> find_hub_pull_requests(HubApi& api, const std::string& title);

/// The path within the repository of one within the location's subfolder.
std::string path_on_hub(const HubLocation& location, const std::string& path);

struct HubUploadModes {
  std::vector<PushFile> inline_files;  ///< They travel in the commit.
  std::vector<PushFile> large_files;   ///< They go to the LFS store first.
  std::vector<std::string> ignored;    ///< By the repository's .gitignore.
};

/// The server decides how each file is sent.
HubUploadModes preupload_to_hub(HubApi& api, std::span<const PushFile> files, bool create_pr);

}  // namespace slipway

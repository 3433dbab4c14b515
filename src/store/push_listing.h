#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "store/push.h"
#include "store/push_file.h"

namespace slipway {

struct LocalFiles {
  std::vector<PushFile> files;        ///< By path. There is at least one.
  std::vector<std::string> left_out;  ///< A folder ends in a slash.
};

/// What a push of this folder, or of this one weights file, would publish. Throws bad_input if that is nothing.
LocalFiles list_for_push(const std::filesystem::path& folder, const PushOptions& options);

}  // namespace slipway

#pragma once

#include <filesystem>

#include "store/pull.h"

namespace slipway {

/// Copies pulled files into `folder` as ordinary files, and leaves its other files alone. A file that is there with
/// other content is an error unless `force` is set. None is put in place until all have been copied.
void copy_out(const PulledFiles& files, const std::filesystem::path& folder, bool force);

}  // namespace slipway

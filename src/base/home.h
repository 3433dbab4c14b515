#pragma once

#include <filesystem>

namespace slipway {

/// SLIPWAY_HOME, or else `slipway` in the XDG data folder.
std::filesystem::path slipway_home();

}  // namespace slipway

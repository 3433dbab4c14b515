#pragma once

#include <filesystem>

namespace slipway {

/// SLIPWAY_HOME, or else `slipway` in the XDG data folder. Throws bad_input if a newer Slipway has laid it out.
std::filesystem::path slipway_home();

/// Makes the folder if need be, and notes the version of its layout in it. Call it before writing there.
void make_home(const std::filesystem::path& home);

}  // namespace slipway

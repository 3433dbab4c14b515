#pragma once

#include <filesystem>

#include "base/descriptor.h"

namespace slipway {

/// SLIPWAY_HOME, or else `slipway` in the XDG data folder.
std::filesystem::path slipway_home();

/// Makes the folder if need be. Throws environment, saying how to choose another.
void make_home(const std::filesystem::path& home);

/// Keeps every other platform out of a home until it is destroyed, or this process dies.
class HomeLock {
 public:
  /// Throws bad_input if a platform is running there.
  explicit HomeLock(const std::filesystem::path& home);

 private:
  Descriptor file_;
};

}  // namespace slipway

#pragma once

#include <filesystem>

#include "base/descriptor.h"
#include "base/home.h"

namespace slipway {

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

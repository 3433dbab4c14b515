#pragma once

#include <filesystem>

#include "base/descriptor.h"

namespace slipway {

/// An exclusive flock, the kind that Python's filelock takes, on a folder or on a file that is made if need be. The
/// system releases it if the process dies. The file stays, since removing it would let two processes lock different
/// files of one name.
class FileLock {
 public:
  /// Waits for its turn, saying so once. Throws Kind::interrupted.
  explicit FileLock(const std::filesystem::path& path);

  /// Also true where that cannot be told.
  static bool is_held(const std::filesystem::path& path);

 private:
  Descriptor file_;
};

}  // namespace slipway

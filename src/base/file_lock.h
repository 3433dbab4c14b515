#pragma once

#include <filesystem>

#include "base/file.h"

namespace slipway {

/// An exclusive flock, the kind that Python's filelock takes. The system releases it if the process dies. The file
/// stays, since removing it would let two processes lock different files of one name.
class FileLock {
 public:
  /// Waits for its turn, saying so once. Throws Kind::interrupted.
  explicit FileLock(const std::filesystem::path& path);

 private:
  File file_;
};

}  // namespace slipway

#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/file_lock.h"
#include "release/home.h"

namespace slipway {

/// Where a release's artifact is built and proven: a private folder under HOME/staging, which goes with this object.
/// Making one also clears away any that a killed process left.
class Workspace {
 public:
  explicit Workspace(std::filesystem::path home);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// Does not exist yet.
  std::filesystem::path artifact() const { return folder_ / "artifact"; }

  /// Moves the artifact to HOME/releases/NAME-vN, with the name's next version, and returns that folder.
  std::filesystem::path keep(std::string_view name);

 private:
  std::filesystem::path home_;
  std::filesystem::path folder_;
  std::optional<FileLock> in_use_;
};

}  // namespace slipway

#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace slipway {

/// Throws bad_input if `source` is a local path that, with its links followed, is under none of `folders`. The error
/// does not say whether there is such a path.
void check_source_allowed(const std::string& source, std::span<const std::filesystem::path> folders);

/// While it lives, find_source() on this thread opens local paths only under these folders. That covers the sources
/// that a source names, such as an adapter's base model.
class SourceFence {
 public:
  /// Absent: any path.
  explicit SourceFence(std::optional<std::vector<std::filesystem::path>> folders);
  SourceFence(const SourceFence&) = delete;
  SourceFence& operator=(const SourceFence&) = delete;
  ~SourceFence();

  /// Throws if a fence of this thread keeps `source` out.
  static void check(const std::string& source);

 private:
  std::optional<std::vector<std::filesystem::path>> folders_;
  const SourceFence* outer_;
};

}  // namespace slipway

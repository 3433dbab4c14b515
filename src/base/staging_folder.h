#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.h"

namespace slipway {

/// A hidden folder for one run's unfinished work. It is removed on destruction, or if the run is killed, by the next
/// one that stages in the same place. Before either, a switch of files that was cut off in it is settled.
class StagingFolder {
 public:
  explicit StagingFolder(const std::filesystem::path& parent,
                         std::filesystem::perms permissions = std::filesystem::perms::all);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;  ///< Tells other runs that this one lives.
};

/// Removes the staging folders in `parent` whose runs have died, as far as it can.
void remove_abandoned_staging(const std::filesystem::path& parent);

/// Whether a folder's entry is some run's staging folder, and so no part of its content.
bool is_staging_name(std::string_view name);

}  // namespace slipway

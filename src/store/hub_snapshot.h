#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/hub_cache.h"
#include "store/hub_client.h"
#include "store/hub_ranges.h"

namespace slipway {

/// A repository at one commit, whose files are brought into the cache on request. Offline, or when the server cannot
/// be reached, it is the commit that the cache last saw.
class HubSnapshot {
 public:
  HubSnapshot(const HubSettings& settings, const HubLocation& location);

  std::filesystem::path folder() const { return cache_.snapshot(commit_); }

  /// The files under `prefix`, without it. Where the server has no listing, those of the usual names that it has.
  std::vector<std::string> names_under(const std::string& prefix);

  /// Whether the repository has this file.
  bool has(const std::string& path);

  /// Whether fetch() can bring it: offline, only what the cache has, and from a mirror, only what that has.
  bool is_available(const std::string& path);

  /// What is known so far of a file that the repository has.
  const HubFile& file(const std::string& path) const { return files_.at(path); }

  /// Nothing if the file is missing, or the server does not say.
  std::optional<std::uint64_t> size(const std::string& path);

  /// From the cache if it is there, and otherwise by ranges, under `name`.
  SharedBytes open(const std::string& path, std::string name);

  /// Several at a time. Throws unless all of them are then in folder().
  void fetch(std::span<const std::string> paths);

  /// Points the cache's revision at this commit. Doing that last keeps the one before usable after a failure.
  void remember() const { cache_.set_commit(location_.revision, commit_); }

  /// Set when the server is not being asked, with the reason.
  const std::optional<Error>& offline() const { return offline_; }

 private:
  void resolve(bool cached);
  bool is_cached(const std::string& path) const;
  void require_available(const std::string& path);

  HubSettings settings_;
  HubLocation location_;
  HubCache cache_;
  HubClient client_;
  std::shared_ptr<HubRanges> ranges_;  ///< Made when first needed.
  std::string commit_;
  HubListing files_;
  bool listed_ = true;  ///< Whether a file that is not in files_ is known not to exist.
  std::optional<Error> offline_;
};

}  // namespace slipway

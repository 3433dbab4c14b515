#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file_lock.h"
#include "store/hub_listing.h"

namespace slipway {

/// One repository's part of the cache that huggingface_hub also uses. Every entry appears whole or not at all.
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, std::string repository);

  /// The commit that a revision last stood for.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  std::optional<HubListing> listing(const std::string& commit) const;
  void set_listing(const std::string& commit, const HubListing& listing) const;

  bool is_known_absent(const std::string& commit, const std::string& path) const;
  void set_absent(const std::string& commit, const std::string& path) const;

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  /// The files that the snapshot has.
  HubListing contents(const std::string& commit) const;

  std::filesystem::path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  /// To be held while a blob is written or linked.
  FileLock lock_blob(const std::string& etag) const;
  void link(const std::string& commit, const std::string& path, const std::string& etag) const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

/// Whether the file is there, and of the size that is expected, if one is.
bool is_whole(const std::filesystem::path& path, const HubFile& expected);

}  // namespace slipway

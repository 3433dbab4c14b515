#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"

namespace slipway {

class SourceFolder;
using SharedFolder = std::shared_ptr<SourceFolder>;

/// A folder on this machine, in a Hub repository or on S3. Names are relative to it. For one thread at a time, unlike
/// the files that it opens.
class SourceFolder {
 public:
  virtual ~SourceFolder() = default;

  /// Its own entries, without hidden ones such as the "._model.safetensors" that macOS adds to archives.
  const std::vector<std::string>& files() const { return files_; }
  const std::vector<std::string>& folders() const { return folders_; }

  /// A SOURCE that names the entry, or with an empty name the folder.
  virtual std::string address(const std::string& name) const = 0;
  /// The last part of its path.
  virtual std::string name() const = 0;
  virtual bool is_local() const = 0;
  /// Where its files are once they have been fetched.
  virtual std::filesystem::path local_path() const = 0;

  virtual SharedFolder enter(const std::string& name) const = 0;
  /// Null at the top of a repository.
  virtual SharedFolder parent() const = 0;

  virtual bool has(const std::string& name) const = 0;
  /// 0 if the file is missing, or the server does not say.
  virtual std::uint64_t size(const std::string& name) const = 0;
  /// Empty unless a listing gives it, as the Hub's does for large files.
  virtual std::string listed_sha256(const std::string& /*name*/) const { return ""; }
  /// The same for the name that Git gives the content, which the Hub lists for the other files.
  virtual std::string listed_git_sha1(const std::string& /*name*/) const { return ""; }
  /// A file that has not been fetched is read from the server, range by range.
  virtual SharedBytes open(const std::string& name) const = 0;

  /// Brings the files to this machine, and checks them against their hashes.
  virtual void fetch(std::span<const std::string> /*names*/) const {}
  /// Those of `names` that fetch() can bring. It logs the others.
  virtual std::vector<std::string> available(std::vector<std::string> names) const { return names; }
  /// Call it when all that is needed has been fetched: the cache then serves this commit offline.
  virtual void remember() const {}
  /// Throws if only the cache could be listed, which explains better than anything else why `subject` was not found.
  virtual void require_online(std::string_view /*subject*/) const {}

 protected:
  /// Adding the same entry twice in a row adds it once.
  void add_entry(const std::string& name, bool is_a_folder);

 private:
  std::vector<std::string> files_;
  std::vector<std::string> folders_;
};

/// What a SOURCE points at.
struct SourcePlace {
  SharedFolder folder;
  std::string file;  ///< Empty if it is the folder itself.

  std::string address() const { return folder->address(file); }
};

/// A local path wins over a Hub name. Downloads nothing but the repository's listing.
SourcePlace find_source(const std::string& source);

}  // namespace slipway

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/progress.h"
#include "store/source_folder.h"

namespace slipway {

/// A local file that a push publishes. Copies share their hashes. Safe to use from many threads.
class PushFile {
 public:
  /// `path` is relative to `folder`. Throws bad_input if the file is only a Git LFS pointer.
  PushFile(SharedFolder folder, std::string path);

  /// Relative to the destination too.
  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  SharedBytes open() const { return folder_->open(path_); }

  /// Each hash is computed once, by the first call, which advances `progress` by the file's size.
  const std::string& sha256(Progress* progress = nullptr) const;
  /// The name that Git gives the content as a blob.
  const std::string& git_sha1(Progress* progress = nullptr) const;

  /// slipway.json, or NAME.gguf.slipway.json.
  bool is_receipt() const;

  /// Throws if the file has been written to since it was listed.
  void require_unchanged() const;

 private:
  struct Hashes;

  std::filesystem::file_time_type modified() const;

  SharedFolder folder_;
  std::string path_;
  std::filesystem::file_time_type listed_at_;
  std::uint64_t size_;
  std::shared_ptr<Hashes> hashes_;
};

/// Computes the SHA-256 of each, several at a time and with a progress bar.
void hash_push_files(std::vector<PushFile> files);

}  // namespace slipway

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "measure/change.h"
#include "store/source_folder.h"

namespace slipway {

/// What is known of a file's content without reading it.
struct ListedFile {
  std::optional<std::uint64_t> size;
  std::string sha256;                 ///< From a Git LFS pointer or the Hub, or else empty.
  std::function<SharedBytes()> open;  ///< May download it. Null for a pointer.
  std::string git_sha1;               ///< Of a Hub file that is not in LFS, or else empty.

  bool is_pointer() const { return !open; }
};

using FileListing = std::map<std::string, ListedFile, std::less<>>;

/// A Git LFS pointer is listed as the file that it stands for.
ListedFile list_file(const SharedFolder& folder, const std::string& name);

/// At any depth, without hidden entries and without following links to folders.
FileListing list_files(const SharedFolder& folder);

struct FileChange {
  std::string path;
  Change status = Change::changed;
  std::optional<std::uint64_t> size_a;
  std::optional<std::uint64_t> size_b;
};

/// The files that differ, by path. It reads no more than it must: nothing where sizes differ or both hashes are known,
/// one side to hash it where the other's hash is known, and otherwise both up to their first difference.
std::vector<FileChange> compare_files(const FileListing& a, const FileListing& b, ThreadPool& pool);

}  // namespace slipway

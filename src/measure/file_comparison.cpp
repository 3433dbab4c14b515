#include "measure/file_comparison.h"

#include <algorithm>

#include "base/hash_source.h"
#include "base/progress.h"
#include "measure/tensor_comparison.h"
#include "store/lfs_objects.h"
#include "store/lfs_pointer.h"

namespace slipway {
namespace {

std::string sha256_of(const ListedFile& file) {
  return file.sha256.empty() ? sha256_of_source(*file.open()) : file.sha256;
}

std::string git_sha1_of(const ListedFile& file) {
  return file.git_sha1.empty() ? git_blob_id(*file.open()) : file.git_sha1;
}

bool same_content(const ListedFile& a, const ListedFile& b, ThreadPool& pool) {
  if (a.size && b.size && a.size != b.size) return false;
  if (!a.sha256.empty() || !b.sha256.empty()) return sha256_of(a) == sha256_of(b);
  if (!a.git_sha1.empty() || !b.git_sha1.empty()) return git_sha1_of(a) == git_sha1_of(b);
  const auto as_tensor = [](const SharedBytes& file) { return stored_tensor(file, 0, DType::u8, {file->size()}); };
  return same_bytes(as_tensor(a.open()), as_tensor(b.open()), pool);
}

/// False for a socket, a pipe or a broken link, and for a Hub file that has no hash and cannot be fetched.
bool can_be_compared(const SourceFolder& folder, const std::string& name) {
  std::error_code unknown;
  if (folder.is_local()) return is_regular_file(folder.local_path() / name, unknown);
  return !folder.listed_sha256(name).empty() || !folder.available({name}).empty();
}

}  // namespace

ListedFile list_file(const SharedFolder& folder, const std::string& name) {
  // A file is opened again when it is needed, since a folder may have more than a process may hold open.
  const auto open = [folder, name] {
    folder->fetch({&name, 1});
    // Nothing of the content is shown, so a link may lead anywhere, as those of a virtual environment do.
    return folder->is_local() ? open_through_lfs(folder->local_path() / name) : folder->open(name);
  };
  if (!folder->is_local()) {
    const std::uint64_t size = folder->size(name);
    return {size > 0 ? std::optional{size} : std::nullopt, folder->listed_sha256(name), open,
            folder->listed_git_sha1(name)};
  }
  const SharedBytes file = open();
  if (const std::optional<LfsPointer> pointer = read_lfs_pointer(*file)) return {pointer->size, pointer->sha256};
  return {.size = file->size(), .open = open};
}

FileListing list_files(const SharedFolder& folder) {
  FileListing listing;
  for (const std::string& name : folder->files()) {
    if (can_be_compared(*folder, name)) listing.emplace(name, list_file(folder, name));
  }
  for (const std::string& name : folder->folders()) {
    std::error_code unknown;
    if (folder->is_local() && is_symlink(folder->local_path() / name, unknown)) continue;
    for (auto& [path, file] : list_files(folder->enter(name))) {
      listing.emplace(fmt::format("{}/{}", name, path), std::move(file));
    }
  }
  return listing;
}

std::vector<FileChange> compare_files(const FileListing& a, const FileListing& b, ThreadPool& pool) {
  std::vector<FileChange> changes;
  Progress progress{"Comparing files", a.size(), Progress::Unit::steps};
  for (const auto& [path, file] : a) {
    const auto other = b.find(path);
    if (other == b.end()) {
      changes.push_back({path, Change::removed, file.size});
    } else if (!same_content(file, other->second, pool)) {
      changes.push_back({path, Change::changed, file.size, other->second.size});
    }
    progress.advance();
  }
  for (const auto& [path, file] : b) {
    if (!a.contains(path)) changes.push_back({.path = path, .status = Change::added, .size_b = file.size});
  }
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

}  // namespace slipway

#include "store/hub_cache.h"

#include "base/byte_source.h"
#include "base/error.h"
#include "base/file.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

void make_folder(const fs::path& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) {
    throw Error{Kind::environment, "{}: cannot create: {}; set HF_HUB_CACHE to a folder that can be written", folder,
                failure.message()};
  }
}

std::optional<std::string> read_if_there(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  return read_all(*open_file(path));
}

/// Has `make` create the entry as `temporary`, and then moves it into place. The caller holds a lock on that name, so
/// what is there is from a run that was killed.
template <typename Make>
void replace_entry(const fs::path& path, const fs::path& temporary, const Make& make) {
  make_folder(path.parent_path());
  std::error_code ignored;
  fs::remove(temporary, ignored);
  try {
    make();
    fs::rename(temporary, path);
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
}

/// Notes only save later requests, so a cache that is read-only or full still serves the files that it has.
void write_note(const fs::path& repository, const fs::path& name, std::string_view text) {
  if (read_if_there(repository / name) == text) return;
  try {
    make_folder(repository);
    const FileLock turn{repository};
    const fs::path temporary = repository / ".note.incomplete";
    replace_entry(repository / name, temporary,
                  [&] { File{temporary, File::Mode::create}.write_at(0, std::as_bytes(std::span{text})); });
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace

HubCache::HubCache(const fs::path& root, std::string repository)
    : root_{root}, folder_{root / ("models--" + repository.replace(repository.find('/'), 1, "--"))} {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  std::string commit =
      is_digest(revision, sha1_digits) ? revision : read_if_there(folder_ / "refs" / revision).value_or("");
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  if (!is_digest(commit, sha1_digits)) return std::nullopt;
  return commit;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (revision != commit) write_note(folder_, fs::path{"refs"} / revision, commit);
}

std::optional<HubListing> HubCache::listing(const std::string& commit) const {
  return read_if_there(folder_ / "trees" / (commit + ".json")).and_then(read_cached_tree);
}

void HubCache::set_listing(const std::string& commit, const HubListing& listing) const {
  if (const auto text = write_cached_tree(listing)) write_note(folder_, fs::path{"trees"} / (commit + ".json"), *text);
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& path) const {
  return is_whole(folder_ / ".no_exist" / commit / path, {});
}

void HubCache::set_absent(const std::string& commit, const std::string& path) const {
  write_note(folder_, fs::path{".no_exist"} / commit / path, "");
}

HubListing HubCache::contents(const std::string& commit) const {
  HubListing found;
  std::error_code ignored;
  const fs::path folder = snapshot(commit);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder, ignored}) {
    if (entry.is_regular_file(ignored)) found[entry.path().lexically_relative(folder)] = {};
  }
  return found;
}

FileLock HubCache::lock_blob(const std::string& etag) const {
  const fs::path locks = root_ / ".locks" / folder_.filename();
  make_folder(locks);
  make_folder(folder_ / "blobs");
  return FileLock{locks / (etag + ".lock")};
}

void HubCache::link(const std::string& commit, const std::string& path, const std::string& etag) const {
  const fs::path pointer = snapshot(commit) / path;
  // Outside the snapshot, where it would be taken for a file of the repository. Its target is right once it has moved.
  const fs::path temporary = blob(etag + ".link.incomplete");
  replace_entry(pointer, temporary, [&] {
    std::error_code unsupported;
    fs::create_symlink(blob(etag).lexically_relative(pointer.parent_path()), temporary, unsupported);
    if (unsupported) fs::copy_file(blob(etag), temporary);
  });
}

bool is_whole(const fs::path& path, const HubFile& expected) {
  std::error_code failure;
  const std::uint64_t size = fs::file_size(path, failure);
  return !failure && size == expected.size.value_or(size);
}

}  // namespace slipway

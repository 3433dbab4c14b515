#include "store/git_uploads.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/folder.h"
#include "base/hash_source.h"
#include "store/git_attributes.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

void require_plain_folders(const GitRepository& repository, const std::string& path) {
  for (fs::path folder = fs::path{path}.parent_path(); !folder.empty(); folder = folder.parent_path()) {
    const fs::path place = repository.top() / folder;
    const bool is_other = entry_exists(place) && (!is_directory(symlink_status(place)) || entry_exists(place / ".git"));
    if (!is_other && !repository.files().contains(folder)) continue;
    throw Error{Kind::bad_input, "{} is a file, a link or another repository there, so {} cannot go in it", folder,
                path};
  }
}

/// The index cannot have a file and a folder of one name, so a new entry pushes such an old one out.
bool displaces(const GitChanges& changes, const std::string& path) {
  return std::ranges::any_of(changes | std::views::keys, [&](const std::string& changed) {
    return changed == path || changed.starts_with(path + '/') || path.starts_with(changed + '/');
  });
}

/// The user may have staged the very file, and so has a push that was cut off.
bool is_blob_of(GitRepository& repository, const GitUpload& upload, bool is_in_place, const std::string& id) {
  const PushFile& file = upload.file;
  if (repository.blob_id(*lfs_pointer_for(file.sha256(), file.size())) == id) return true;
  if (repository.blob_id(*file.open()) == id) return true;
  // `git add` may have changed its line ends.
  return is_in_place && !upload.in_lfs && repository.git().line({"hash-object", "--", upload.path}) == id;
}

[[noreturn]] void refuse_staged(const std::set<std::string>& paths) {
  throw Error{Kind::bad_input,
              "the push would overwrite what is only staged: {}; drop it with `git reset`, or commit it",
              format_list(std::vector(paths.begin(), paths.end()))};
}

}  // namespace

std::set<std::string> check_worktree(GitRepository& repository, const std::vector<GitUpload>& uploads,
                                     const GitChanges& changes) {
  const std::set<std::string> modified = repository.modified_files();
  std::set<std::string> in_place;
  std::vector<std::string> endangered;
  for (const auto& [path, change] : changes) {
    const fs::path place = repository.top() / path;
    require_plain_folders(repository, path);
    const auto committed = repository.files().find(path);
    const bool is_committed = committed != repository.files().end();
    if (!entry_exists(place) || (is_committed && !modified.contains(path) && !is_folder(place))) continue;
    if (!is_regular_file(symlink_status(place))) {
      endangered.push_back(path);
      continue;
    }
    const SharedBytes present = open_file(place);
    const std::optional<LfsPointer> pointer = read_lfs_pointer(*present);
    const std::string sha256 = pointer ? pointer->sha256 : sha256_of_source(*present);
    const auto upload = std::ranges::find(uploads, path, &GitUpload::path);
    if (upload != uploads.end() && upload->file.sha256() == sha256) {
      if (!pointer) in_place.insert(path);
    } else if (!is_committed ||
               (repository.blob_id(*lfs_pointer_for(sha256, present->size())) != committed->second.id &&
                repository.blob_id(*present) != committed->second.id)) {
      endangered.push_back(path);
    }
  }
  if (endangered.empty()) return in_place;
  throw Error{Kind::bad_input, "the push would overwrite what is not committed: {}; commit it, or move it away",
              format_list(endangered)};
}

void check_index(GitRepository& repository, const std::vector<GitUpload>& uploads, const GitChanges& changes,
                 const std::set<std::string>& in_place) {
  const std::string intent_to_add = repository.blob_id(*bytes_in_memory("an empty file", ""));
  std::set<std::string> endangered;
  for (const auto& [path, id] : repository.staged_blobs()) {
    if (id == intent_to_add || !displaces(changes, path)) continue;
    const auto upload = std::ranges::find(uploads, path, &GitUpload::path);
    if (upload == uploads.end() || !is_blob_of(repository, *upload, in_place.contains(path), id)) {
      endangered.insert(path);
    }
  }
  if (!endangered.empty()) refuse_staged(endangered);
}

void check_staged_attributes(GitRepository& repository, const std::string& attributes) {
  for (const auto& [path, id] : repository.staged_blobs()) {
    if (path != ".gitattributes") continue;
    const std::string staged = repository.git().run({"cat-file", "blob", id});
    std::string both = attributes;
    for (const auto part : std::views::split(staged, '\n')) {
      const std::string_view line{part};
      const std::size_t last = line.find_last_not_of(" \t\r");
      if (last != std::string_view::npos) add_attributes_line(both, line.substr(0, last + 1));
    }
    if (both != attributes) refuse_staged({path});
  }
}

}  // namespace slipway

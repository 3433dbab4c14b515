#include "store/lfs_objects.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "base/hash_source.h"
#include "store/lfs_pointer.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

class LfsObject final : public ByteSource {
 public:
  LfsObject(std::string name, SharedBytes content) : name_{std::move(name)}, content_{std::move(content)} {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return content_->size(); }
  void read_at(std::uint64_t offset, std::span<std::byte> out) const override { content_->read_at(offset, out); }

 private:
  std::string name_;
  SharedBytes content_;
};

std::optional<fs::path> worktree_around(const fs::path& file) {
  for (fs::path folder = resolved(file).parent_path();; folder = folder.parent_path()) {
    if (entry_exists(folder / ".git")) return folder;
    if (folder == folder.parent_path()) return std::nullopt;
  }
}

std::optional<fs::path> find_lfs_object(const fs::path& worktree, const LfsPointer& pointer) {
  const auto in = [&](const fs::path& objects) -> std::optional<fs::path> {
    const fs::path object = lfs_object_path(objects, pointer.sha256);
    std::error_code missing;
    return fs::file_size(object, missing) == pointer.size && !missing ? std::optional{object} : std::nullopt;
  };
  // Git is asked only about linked worktrees, submodules and lfs.storage, so an ordinary clone is read without it.
  if (auto usual = in(worktree / ".git" / "lfs" / "objects")) return usual;
  Git git{worktree};
  return in(lfs_objects_folder(git));
}

/// Nothing unless the file at `path` is a pointer whose clone has an object of its size.
std::optional<fs::path> object_behind(const fs::path& path, const ByteSource& file) {
  if (file.size() > max_lfs_pointer_bytes) return std::nullopt;
  const SharedBytes text = bytes_in_memory(file.name(), read_all(file));  // A failed read must not be caught below.
  try {
    const std::optional<LfsPointer> pointer = read_lfs_pointer(*text);
    if (const auto worktree = pointer ? worktree_around(path) : std::nullopt)
      return find_lfs_object(*worktree, *pointer);
  } catch (const Error& error) {
    // Whoever reads the pointer says what is wrong with it, or that it has to be pulled.
    if (error.kind() == Kind::interrupted) throw;
  }
  return std::nullopt;
}

}  // namespace

fs::path lfs_objects_folder(Git& git) {
  const fs::path common = git.line({"rev-parse", "--path-format=absolute", "--git-common-dir"});
  return common / git.ask({"config", "lfs.storage"}).value_or("lfs") / "objects";
}

fs::path lfs_object_path(const fs::path& objects, const std::string& sha256) {
  return objects / sha256.substr(0, 2) / sha256.substr(2, 2) / sha256;
}

bool is_sound_lfs_object(const fs::path& object) {
  const SharedBytes content = open_file(object);
  Progress progress{"checking", content->size(), Progress::Unit::bytes};
  return sha256_of_source(*content, &progress) == object.filename().native();
}

SharedBytes open_through_lfs(const fs::path& path) {
  SharedBytes file = open_file(path);
  const std::optional<fs::path> object = object_behind(path, *file);
  return object ? std::make_shared<LfsObject>(path, open_file(*object)) : file;
}

void check_lfs_object_behind(const fs::path& path) {
  const std::optional<fs::path> object = object_behind(path, *open_file(path));
  if (!object || is_sound_lfs_object(*object)) return;
  throw Error{Kind::bad_input,
              "{}: its Git LFS object does not match its hash; run `git lfs fsck` there, and then `git lfs fetch`",
              path};
}

}  // namespace slipway

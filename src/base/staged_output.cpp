#include "base/staged_output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view staging_prefix = ".slipway-staging-";

/// A descriptor that holds the folder's lock until it is closed, or -1 if a living run has it.
int lock_folder(const fs::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 || ::flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
  ::close(descriptor);
  return -1;
}

/// Its run may not have had time to lock it.
bool is_just_made(const fs::path& staging) {
  std::error_code ignored;
  return fs::is_empty(staging, ignored) &&
         fs::last_write_time(staging, ignored) > fs::file_time_type::clock::now() - std::chrono::minutes{1};
}

void remove_abandoned_staging(const fs::path& home) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator{home, ignored}) {
    if (!is_staging_name(entry.path().filename().native()) || is_just_made(entry)) continue;
    if (const int lock = lock_folder(entry); lock >= 0) {
      fs::remove_all(entry, ignored);
      ::close(lock);
    }
  }
}

/// Not a mount point, not in a read-only parent, and not the folder that the user's shell stands in.
bool can_be_renamed(const fs::path& folder) {
  struct stat own{};
  struct stat parent{};
  if (::stat(folder.c_str(), &own) != 0) return true;
  std::error_code ignored;
  return ::stat(folder.parent_path().c_str(), &parent) == 0 && own.st_dev == parent.st_dev &&
         ::access(folder.parent_path().c_str(), W_OK) == 0 && !fs::equivalent(folder, ".", ignored);
}

bool exchange([[maybe_unused]] const fs::path& first, [[maybe_unused]] const fs::path& second) {
#ifdef __linux__
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
#else
  return false;
#endif
}

void make_folders(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw file_error(failure.value(), "make this folder", path);
}

void remove_file(const fs::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw file_error(errno, "remove", path);
}

}  // namespace

bool is_staging_name(std::string_view name) { return name.starts_with(staging_prefix); }

StagedOutput::StagedOutput(const fs::path& folder, Scope scope, std::set<std::string> replaceable)
    : folder_{resolved(folder)}, replaceable_{std::move(replaceable)} {
  try {
    if (scope == Scope::folder) remove_abandoned_staging(folder_);
    const bool beside = scope == Scope::folder && can_be_renamed(folder_) && holds_only_replaceable();
    begin_staging(beside ? folder_.parent_path() : folder_);
  } catch (...) {
    clean_up();
    throw;
  }
}

StagedOutput::~StagedOutput() { clean_up(); }

void StagedOutput::begin_staging(const fs::path& home) {
  for (fs::path parent = home; !entry_exists(parent); parent = parent.parent_path()) made_parents_.push_back(parent);
  make_folders(home);
  remove_abandoned_staging(home);
  const fs::path staging = home / fmt::format("{}{}-{:08x}", staging_prefix, ::getpid(), std::random_device{}());
  if (::mkdir(staging.c_str(), 0777) != 0) throw file_error(errno, "write in this folder", home);
  staging_ = staging;
  lock_ = lock_folder(staging_);
}

bool StagedOutput::holds_only_replaceable() const {
  const auto may_go = [&](const std::string& name) {
    return replaceable_.contains(name) && !is_folder(folder_ / name);
  };
  return !entry_exists(folder_) || std::ranges::all_of(list_folder(folder_), may_go);
}

void StagedOutput::require_space(std::uint64_t bytes) const {
  std::error_code unknown;
  const fs::space_info space = fs::space(staging_, unknown);
  // Some network file systems report a capacity of zero.
  if (unknown || space.capacity == 0 || space.available >= bytes) return;
  throw Error{Kind::environment, "{}: needs {}, but its disk has {} free; make room or write elsewhere", folder_,
              format_bytes(bytes), format_bytes(space.available)};
}

File StagedOutput::create(const std::string& name) {
  make_folders(staged_path(name).parent_path());
  File file{staged_path(name), File::Mode::create};
  names_.push_back(name);
  return file;
}

void StagedOutput::commit() {
  for (const std::string& name : names_) {
    File{staged_path(name), File::Mode::read}.sync();
    if (name.contains('/')) sync_folder(staged_path(name).parent_path());
  }
  sync_folder(staging_);
  throw_if_interrupted();
  if (!replace_folder()) move_files();
  for (const fs::path& parent : std::exchange(made_parents_, {})) sync_folder(parent.parent_path());
}

bool StagedOutput::replace_folder() {
  if (staging_.parent_path() == folder_ || !holds_only_replaceable()) return false;
  std::error_code absent;
  const fs::file_status old = fs::status(folder_, absent);
  if (!absent) fs::permissions(staging_, old.permissions(), absent);
  // After an exchange the old folder has the staging name, and is cleaned up in its stead.
  if (::rename(staging_.c_str(), folder_.c_str()) != 0) {
    const int code = errno;
    if (!entry_exists(folder_)) throw file_error(code, "create", folder_);
    if (!holds_only_replaceable() || !exchange(staging_, folder_)) return false;
  }
  sync_folder(folder_.parent_path());
  return true;
}

void StagedOutput::move_files() {
  for (const std::string& name : names_) {
    if (is_folder(folder_ / name) || (!replaceable_.contains(name) && entry_exists(folder_ / name))) {
      throw Error{Kind::bad_input, "{}: is in the way; move it, or write elsewhere", folder_ / name};
    }
  }
  if (names_.size() > 1) remove_file(folder_ / names_.back());
  for (const std::string& name : names_) {
    make_folders((folder_ / name).parent_path());
    if (::rename(staged_path(name).c_str(), (folder_ / name).c_str()) != 0) {
      throw file_error(errno, "create", folder_ / name);
    }
  }
  for (const std::string& name : replaceable_) {
    if (!std::ranges::contains(names_, name) && !is_folder(folder_ / name)) remove_file(folder_ / name);
  }
  sync_folder(folder_);
}

void StagedOutput::clean_up() noexcept {
  std::error_code ignored;
  if (!staging_.empty()) fs::remove_all(staging_, ignored);
  if (lock_ >= 0) ::close(lock_);
  for (const fs::path& parent : made_parents_) ::rmdir(parent.c_str());
}

}  // namespace slipway

#include "base/staged_output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/disk_space.h"
#include "base/error.h"
#include "base/file_lock.h"
#include "base/file_switch.h"
#include "base/folder.h"
#include "base/interrupt.h"
#include "base/make_folders.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

/// Not a mount point, not in a read-only parent, and not the folder that the user's shell stands in.
bool can_be_renamed(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return true;
  return on_same_mount(folder, folder.parent_path()) && ::access(folder.parent_path().c_str(), W_OK) == 0 &&
         !fs::equivalent(folder, ".", ignored);
}

/// Waits until no other run is changing the folder, if it exists, and clears up after those that died.
std::optional<FileLock> take_turn_at(const fs::path& folder, StagedOutput::Scope scope) {
  std::optional<FileLock> turn;
  // Whoever had the lock may have swapped the folder for another.
  for (struct stat locked{}, now{}; ::stat(folder.c_str(), &locked) == 0 && S_ISDIR(locked.st_mode); turn.reset()) {
    turn.emplace(folder / "");  // With the slash, no file is made in place of a folder that has just gone.
    if (::stat(folder.c_str(), &now) == 0 && now.st_ino == locked.st_ino) break;
  }
  remove_abandoned_staging(folder);
  if (scope == StagedOutput::Scope::folder) remove_abandoned_staging(folder.parent_path());
  return turn;
}

}  // namespace

void StagedOutput::recover(const fs::path& folder, Scope scope) { take_turn_at(resolved(folder), scope); }

StagedOutput::StagedOutput(const fs::path& folder, Scope scope, std::set<std::string> replaceable)
    : folder_{resolved(folder)}, scope_{scope}, replaceable_{std::move(replaceable)} {
  try {
    const std::optional<FileLock> turn = take_turn_at(folder_, scope_);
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
  staged_ = switch_arrivals(staging_.emplace(home).path());
  if (is_staged_beside()) staged_ /= folder_.filename();
  make_folders(staged_);
}

bool StagedOutput::holds_only_replaceable() const {
  const auto may_go = [&](const std::string& name) {
    return replaceable_.contains(name) && !is_folder(folder_ / name);
  };
  return !entry_exists(folder_) || std::ranges::all_of(list_folder(folder_), may_go);
}

void StagedOutput::require_space(std::uint64_t bytes) const { require_disk_space(folder_, bytes, "write elsewhere"); }

File StagedOutput::create(const std::string& name) {
  make_folders(staged_path(name).parent_path());
  File file{staged_path(name), File::Mode::create};
  names_.push_back(name);
  return file;
}

void StagedOutput::sync() const {
  std::set<fs::path> holders{staged_};
  for (const std::string& name : names_) {
    File{staged_path(name), File::Mode::read}.sync();
    holders.insert(staged_path(name).parent_path());
  }
  for (const fs::path& parent : made_parents_) holders.insert(parent.parent_path());
  for (const fs::path& holder : holders) sync_folder(holder);
}

void StagedOutput::commit(const std::function<std::set<std::string>()>& replaceable_now) {
  sync();
  throw_if_interrupted();
  if (!create_folder()) {
    const std::optional<FileLock> turn = take_turn_at(folder_, scope_);
    if (replaceable_now) replaceable_ = replaceable_now();
    if (!replace_folder()) move_files();
  }
  made_parents_.clear();
}

bool StagedOutput::create_folder() {
  if (!is_staged_beside() || entry_exists(folder_)) return false;
  const FileLock turn{staged_};  // No other run builds on it while it may still be taken back.
  if (::rename(staged_.c_str(), folder_.c_str()) != 0) {
    const int code = errno;
    if (entry_exists(folder_)) return false;
    throw file_error(code, "create", folder_);
  }
  try {
    sync_folder(folder_.parent_path());
  } catch (const Error&) {
    ::rename(folder_.c_str(), staged_.c_str());
    throw;
  }
  return true;
}

bool StagedOutput::replace_folder() {
  if (!is_staged_beside() || !holds_only_replaceable()) return false;
  const FileLock turn{staged_};
  std::error_code absent;
  const fs::file_status old = fs::status(folder_, absent);
  if (!absent) fs::permissions(staged_, old.permissions(), absent);
  // The old folder is then in the staging folder, and is removed with it.
  if (!exchange_entries(staged_, folder_)) return false;
  try {
    sync_folder(folder_.parent_path());
  } catch (const Error&) {
    exchange_entries(staged_, folder_);
    throw;
  }
  return true;
}

void StagedOutput::move_files() {
  for (const std::string& name : names_) {
    if (is_folder(folder_ / name) || (!replaceable_.contains(name) && entry_exists(folder_ / name))) {
      throw Error{Kind::bad_input, "{}: is in the way; move it, or write elsewhere", folder_ / name};
    }
  }
  std::vector<fs::path> leaving;
  for (const std::string& name : replaceable_) {
    if (!entry_exists(folder_ / name) || is_folder(folder_ / name)) continue;
    leaving.push_back(is_staged_beside() ? folder_.filename() / name : fs::path{name});
  }
  try {
    switch_files(staging_->path(), std::move(leaving));
  } catch (...) {
    staging_.reset();  // Puts the old files back, while it is still this run's turn.
    throw;
  }
  staging_.reset();
}

void StagedOutput::clean_up() noexcept {
  staging_.reset();
  for (const fs::path& parent : made_parents_) ::rmdir(parent.c_str());
}

}  // namespace slipway

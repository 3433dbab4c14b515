#include "base/file_switch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/make_folders.h"
#include "base/receipt_format.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

using SwitchedNames = std::vector<fs::path>;

std::optional<struct stat> entry_status(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional{status} : std::nullopt;
}

bool is_plain_folder(const fs::path& path) {
  const auto status = entry_status(path);
  return status && S_ISDIR(status->st_mode);
}

bool is_same_entry(const fs::path& one, const fs::path& other) {
  const auto first = entry_status(one);
  const auto second = entry_status(other);
  return first && second && first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

void sort_for_arrival(const fs::path& folder, SwitchedNames& names) {
  std::ranges::sort(names, {}, [&](const fs::path& name) {
    const auto status = entry_status(folder / name);
    return std::tuple{is_receipt_name(name.native()), status ? status->st_size : 0, name};
  });
}

SwitchedNames waiting_in(const fs::path& folder) {
  SwitchedNames names;
  if (!is_plain_folder(folder)) return names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    if (!is_plain_folder(entry)) names.push_back(entry.path().lexically_relative(folder));
  }
  sort_for_arrival(folder, names);
  return names;
}

/// `subject` is what an error names.
void move_entry(const fs::path& from, const fs::path& to, const fs::path& subject) {
  make_folders(to.parent_path());
  if (::rename(from.c_str(), to.c_str()) != 0) throw file_error(errno, "replace", subject);
}

void sync_holders(const fs::path& folder, const SwitchedNames& names) {
  std::set<fs::path> holders;
  for (const fs::path& name : names) {
    for (fs::path inner = name; !inner.empty(); inner = inner.parent_path()) holders.insert(inner.parent_path());
  }
  for (const fs::path& holder : holders) sync_folder(folder / holder);
}

fs::path roll_of(const fs::path& side) { return side.native() + ".names"; }

void write_roll(const fs::path& side, const SwitchedNames& names) {
  std::string text;
  for (const fs::path& name : names) text += name.native() + '\0';
  File{roll_of(side), File::Mode::create}.write_at(0, std::as_bytes(std::span{text}));
}

/// All the files of the old or the new output, wherever they are by now.
SwitchedNames read_roll(const fs::path& side) {
  SwitchedNames names;
  if (!entry_exists(roll_of(side))) return names;
  const std::string text = read_all(*open_file(roll_of(side)));
  for (const auto letters : std::views::split(text, '\0')) {
    if (!letters.empty()) names.emplace_back(std::string_view{letters});
  }
  return names;
}

struct OpenSwitch {
  fs::path departed;  ///< old/ or superseded/
  fs::path side;      ///< Whose files are to be in the folder.
};

std::optional<OpenSwitch> open_switch_in(const fs::path& staging) {
  if (is_plain_folder(staging / "old")) return OpenSwitch{staging / "old", staging / "old"};
  if (is_plain_folder(staging / "superseded")) return OpenSwitch{staging / "superseded", switch_arrivals(staging)};
  return std::nullopt;
}

}  // namespace

void switch_files(const fs::path& staging, SwitchedNames leaving) {
  const fs::path folder = staging.parent_path();
  const fs::path arrivals = switch_arrivals(staging);
  const fs::path old = staging / "old";
  const fs::path superseded = staging / "superseded";
  const SwitchedNames arriving = waiting_in(arrivals);
  sort_for_arrival(folder, leaving);
  write_roll(arrivals, arriving);
  write_roll(old, leaving);

  make_folders(old);
  for (const fs::path& name : leaving | std::views::reverse) {
    // The last to leave can stay until the first to arrive overwrites it, so a single file is never missing.
    const bool stays = name == leaving.front() && !arriving.empty() && name == arriving.front() &&
                       ::linkat(AT_FDCWD, (folder / name).c_str(), AT_FDCWD, (old / name).c_str(), 0) == 0;
    if (!stays) move_entry(folder / name, old / name, folder / name);
  }
  sync_holders(folder, leaving);
  move_entry(old, superseded, folder);
  std::size_t arrived = 0;
  try {
    sync_folder(staging);
    for (const fs::path& name : arriving) {
      move_entry(arrivals / name, folder / name, folder / name);
      ++arrived;
    }
    sync_holders(folder, arriving);
  } catch (const Error&) {
    for (const fs::path& name : std::span{arriving}.first(arrived) | std::views::reverse) {
      move_entry(folder / name, arrivals / name, folder / name);
    }
    move_entry(superseded, old, folder);
    throw;
  }
}

bool settle_switch(const fs::path& staging) {
  const std::optional<OpenSwitch> open = open_switch_in(staging);
  const SwitchedNames names = open ? waiting_in(open->side) : SwitchedNames{};
  if (names.empty()) return false;
  const fs::path folder = staging.parent_path();
  const SwitchedNames roll = read_roll(open->side);
  const auto has_room = [&](const fs::path& name) {
    return !entry_exists(folder / name) || is_same_entry(folder / name, open->departed / name);
  };
  const auto is_at_hand = [&](const fs::path& name) {
    return entry_exists(open->side / name) || entry_exists(folder / name);
  };
  const bool has_begun = names.size() < roll.size() || !waiting_in(open->departed).empty();
  const bool moves = has_begun && std::ranges::all_of(names, has_room) && std::ranges::all_of(roll, is_at_hand);
  if (moves) {
    for (const fs::path& name : names) move_entry(open->side / name, folder / name, folder / name);
    sync_holders(folder, names);
  }
  // What is left of a half-removed staging folder must not be taken for a switch.
  move_entry(open->departed, staging / "settled", folder);
  return moves;
}

bool is_safe_to_settle(const fs::path& staging) {
  const std::optional<OpenSwitch> open = open_switch_in(staging);
  if (!open) return true;
  const auto status = entry_status(staging);
  const fs::path folder = resolved(staging.parent_path());
  return status && status->st_uid == ::geteuid() && std::ranges::all_of(waiting_in(open->side), [&](const auto& name) {
           return resolved((folder / name).parent_path()) == (folder / name).parent_path();
         });
}

bool exchange_entries([[maybe_unused]] const fs::path& one, [[maybe_unused]] const fs::path& other) {
#ifdef __linux__
  if (::renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE) == 0) return true;
  if (errno == EIO || errno == ENOSPC) throw file_error(errno, "replace", other);
#endif
  return false;
}

}  // namespace slipway

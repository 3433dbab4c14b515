#include "store/copy_out.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "base/error.h"
#include "base/folder.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/staged_output.h"
#include "store/copy_bytes.h"
#include "store/lfs_objects.h"
#include "store/weights_sets.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

bool same_content(const ByteSource& one, const ByteSource& other) {
  const std::uint64_t size = one.size();
  if (other.size() != size) return false;
  std::vector<std::byte> piece(std::min<std::uint64_t>(size, 1 << 20));
  std::vector<std::byte> counterpart;
  for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
    throw_if_interrupted();
    piece.resize(std::min<std::uint64_t>(piece.size(), size - offset));
    counterpart.resize(piece.size());
    one.read_at(offset, piece);
    other.read_at(offset, counterpart);
    if (piece != counterpart) return false;
  }
  return true;
}

/// The files in `folder` that a loader could take for the pulled weights.
std::vector<std::string> superseded_by_pull(const PulledFiles& files, const fs::path& folder) {
  std::set<fs::path> homes;
  for (const std::string& name : files.names) {
    if (weights_set_of(name)) homes.insert(fs::path{name}.parent_path());
  }
  std::vector<std::string> present;
  for (const fs::path& home : homes) {
    if (!is_folder(folder / home)) continue;
    for (const std::string& name : list_folder(folder / home)) {
      if (!is_folder(folder / home / name)) present.push_back(home / name);
    }
  }
  if (present.empty()) return {};
  const auto open = [&](const std::string& name) { return open_through_lfs(files.folder / name); };
  return superseded_weights(files.names, read_weights_parts(files.names, open), present);
}

std::optional<fs::file_time_type> time_of_copy(const fs::path& path) {
  std::error_code absent;
  const fs::file_time_type time = fs::last_write_time(path, absent);
  return absent ? std::nullopt : std::optional{time};
}

/// The subfolder from which the file can be renamed into place: empty, unless its way leads onto another mount.
fs::path staging_root(const fs::path& folder, const fs::path& name) {
  fs::path root;
  fs::path inner;
  for (const fs::path& part : name.parent_path()) {
    const fs::path outer = folder / inner;
    inner /= part;
    if (!is_folder(folder / inner)) break;
    if (!on_same_mount(folder / inner, outer)) root = inner;
  }
  return root;
}

}  // namespace

void copy_out(const PulledFiles& files, const fs::path& folder, bool force) {
  const auto is_there = [&](const std::string& name) {
    return time_of_copy(folder / name) &&
           same_content(*open_through_lfs(files.folder / name), *open_file(folder / name));
  };
  const auto size_of = [&](const std::string& name) { return open_through_lfs(files.folder / name)->size(); };
  std::map<fs::path, std::vector<std::string>> by_root;
  for (const std::string& name : files.names) by_root[staging_root(folder, name)].push_back(name);
  for (const auto& [root, names] : by_root) StagedOutput::recover(folder / root, StagedOutput::Scope::files);
  std::map<std::string, std::optional<fs::file_time_type>> seen;
  std::set<std::string> needed;
  std::vector<std::string> differing;
  std::uint64_t total_bytes = 0;
  for (const std::string& name : files.names) {
    seen[name] = time_of_copy(folder / name);
    if (is_there(name)) continue;
    if (seen[name]) differing.push_back(name);
    needed.insert(name);
    total_bytes += size_of(name);
  }
  if (!differing.empty() && !force) {
    throw Error{Kind::bad_input, "{} already has a different {}; give --force to replace, or another folder", folder,
                format_list(differing)};
  }
  if (const std::vector<std::string> superseded = superseded_by_pull(files, folder); !superseded.empty()) {
    log_info("  warning: {} also has {}, which a loader may take for the pulled weights; delete them if they are old",
             folder, format_list(superseded));
  }
  if (needed.empty()) return;

  std::map<fs::path, StagedOutput> outputs;
  std::map<fs::path, std::set<std::string>> arriving;  // By their paths from each root.
  for (const auto& [root, names] : by_root) {
    std::uint64_t bytes = 0;
    for (const std::string& name : names) {
      if (!needed.contains(name)) continue;
      arriving[root].insert(fs::path{name}.lexically_relative(root));
      bytes += size_of(name);
    }
    if (!arriving.contains(root)) continue;
    outputs.try_emplace(root, folder / root, StagedOutput::Scope::files).first->second.require_space(bytes);
  }
  Progress progress{"copying", total_bytes, Progress::Unit::bytes};
  for (auto& [root, output] : outputs) {
    for (const std::string& path : arriving.at(root)) {
      copy_bytes(*open_through_lfs(files.folder / root / path), output.create(path), progress);
    }
    if (outputs.size() > 1) output.sync();
  }
  // The top folder has the receipt, so it comes last.
  for (auto& [root, output] : outputs | std::views::reverse) {
    const std::vector<std::string>& names = by_root.at(root);
    const std::set<std::string>& paths = arriving.at(root);
    output.commit([&] {
      for (const std::string& name : names) {
        if (time_of_copy(folder / name) == seen[name] || (force && needed.contains(name)) || is_there(name)) continue;
        throw Error{Kind::environment, "{}: something else wrote it meanwhile; pull again", folder / name};
      }
      return paths;
    });
  }
}

}  // namespace slipway

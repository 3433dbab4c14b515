#include "store/copy_out.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/staged_output.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

/// Gives `take` each piece of the file and its offset, until it returns false. Returns whether it never did.
template <typename Take>
bool for_each_piece(const File& file, const Take& take) {
  const std::uint64_t size = file.size();
  std::vector<std::byte> buffer(std::min<std::uint64_t>(size, 1 << 20));
  for (std::uint64_t offset = 0; offset < size; offset += buffer.size()) {
    throw_if_interrupted();
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - offset));
    file.read_at(offset, buffer);
    if (!take(offset, buffer)) return false;
  }
  return true;
}

bool same_content(const File& one, const File& other) {
  std::vector<std::byte> counterpart;
  return one.size() == other.size() && for_each_piece(one, [&](std::uint64_t offset, const auto& piece) {
           counterpart.resize(piece.size());
           other.read_at(offset, counterpart);
           return piece == counterpart;
         });
}

std::optional<fs::file_time_type> time_of_copy(const fs::path& path) {
  std::error_code absent;
  const fs::file_time_type time = fs::last_write_time(path, absent);
  return absent ? std::nullopt : std::optional{time};
}

}  // namespace

void copy_out(const PulledFiles& files, const fs::path& folder, bool force) {
  const auto is_there = [&](const std::string& name) {
    return time_of_copy(folder / name) &&
           same_content(File{files.folder / name, File::Mode::read}, File{folder / name, File::Mode::read});
  };
  StagedOutput::recover(folder, StagedOutput::Scope::files);
  std::map<std::string, std::optional<fs::file_time_type>> seen;
  std::set<std::string> needed;
  std::vector<std::string> differing;
  std::uint64_t total_bytes = 0;
  for (const std::string& name : files.names) {
    seen[name] = time_of_copy(folder / name);
    if (is_there(name)) continue;
    if (seen[name]) differing.push_back(name);
    needed.insert(name);
    total_bytes += File{files.folder / name, File::Mode::read}.size();
  }
  if (!differing.empty() && !force) {
    throw Error{Kind::bad_input, "{} already has a different {}; give --force to replace, or another folder", folder,
                format_list(differing)};
  }
  if (needed.empty()) return;

  StagedOutput output{folder, StagedOutput::Scope::files};
  output.require_space(total_bytes);
  Progress progress{"copying", total_bytes, Progress::Unit::bytes};
  for (const std::string& name : needed) {
    File copy = output.create(name);
    for_each_piece(File{files.folder / name, File::Mode::read}, [&](std::uint64_t at, const auto& piece) {
      copy.write_at(at, piece);
      progress.advance(piece.size());
      return true;
    });
  }
  output.commit([&] {
    for (const auto& [name, time] : seen) {
      if (time_of_copy(folder / name) == time || (force && needed.contains(name)) || is_there(name)) continue;
      throw Error{Kind::environment, "{}: something else wrote it meanwhile; pull again", folder / name};
    }
    return needed;
  });
}

}  // namespace slipway

#include "store/copy_out.h"

#include <algorithm>
#include <list>
#include <map>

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

}  // namespace

void copy_out(const PulledFiles& files, const fs::path& folder, bool force) {
  std::map<fs::path, std::set<std::string>> needed;  // By subfolder.
  std::vector<std::string> differing;
  std::uint64_t total_bytes = 0;
  for (const std::string& text : files.names) {
    const fs::path name = text;
    const File source{files.folder / name, File::Mode::read};
    if (std::error_code ignored; fs::exists(folder / name, ignored)) {
      if (same_content(source, File{folder / name, File::Mode::read})) continue;
      differing.push_back(name);
    }
    needed[name.parent_path()].insert(name.filename());
    total_bytes += source.size();
  }
  if (!differing.empty() && !force) {
    throw Error{Kind::bad_input, "{} already has a different {}; give --force to replace, or another folder", folder,
                format_list(differing)};
  }

  Progress progress{"copying", total_bytes, Progress::Unit::bytes};
  std::list<StagedOutput> outputs;  // Deepest first, so that a failure removes the folders that were made.
  for (const auto& [subfolder, names] : needed) {
    StagedOutput& output =
        outputs.emplace_front(subfolder.empty() ? folder : folder / subfolder, StagedOutput::Scope::files, names);
    for (const std::string& name : names) {
      File copy = output.create(name);
      for_each_piece(File{files.folder / subfolder / name, File::Mode::read}, [&](std::uint64_t at, const auto& piece) {
        copy.write_at(at, piece);
        progress.advance(piece.size());
        return true;
      });
    }
  }
  for (StagedOutput& output : outputs) output.commit();
}

}  // namespace slipway

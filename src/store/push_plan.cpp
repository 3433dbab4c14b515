#include "store/push_plan.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/quoting.h"
#include "base/thread_pool.h"
#include "store/weights_sets.h"

namespace slipway {
namespace {

constexpr std::size_t most_comparing_threads = 8;

std::vector<std::string> paths_in_store(const StoredFiles& stored) {
  std::vector<std::string> paths;
  for (const auto& [path, size] : stored) paths.push_back(path);
  return paths;
}

/// Some of the parts may be in the store only.
void check_weights_parts(const WeightsParts& parts, std::span<const std::string> pushed, const StoredFiles& stored) {
  for (const auto& [path, named] : parts) {
    std::vector<std::string> missing = named;
    std::erase_if(
        missing, [&](const std::string& part) { return stored.contains(part) || std::ranges::contains(pushed, part); });
    if (!missing.empty()) {
      throw Error{Kind::bad_input, "{0}: names {1} that are missing: {2}; restore them, or remove {0} if it is stale",
                  path, path.ends_with(".json") ? "shards" : "data files", format_list(missing)};
    }
    const std::vector<std::string> stale = superseded_weights({&path, 1}, {{path, named}}, pushed);
    if (!stale.empty()) {
      log_info("  warning: {} does not name {}, which may be left from an earlier save", path, format_list(stale));
    }
  }
}

void refuse_files_as_folders(std::span<const std::string> pushed, const StoredFiles& stored) {
  for (const std::string& path : pushed) {
    const auto inside = stored.lower_bound(path + '/');
    if (inside != stored.end() && inside->first.starts_with(path + '/')) {
      throw Error{Kind::bad_input, "{} is a folder there, and a file here; rename it, or remove that folder", path};
    }
    for (std::size_t slash = path.find('/'); slash != path.npos; slash = path.find('/', slash + 1)) {
      const auto above = stored.find(path.substr(0, slash));
      if (above == stored.end() || above->second == 0U) continue;  // Some tools mark a folder with an empty object.
      throw Error{Kind::bad_input, "{} is a file there, and a folder here; rename it, or remove that file",
                  above->first};
    }
  }
}

void warn_of_stale_receipts(const PushPlan& plan, std::span<const std::string> pushed, const StoredFiles& stored) {
  std::set<std::string> stale;
  const auto note = [&](const std::string& path) {
    if (!weights_set_of(path) || !stored.contains(path)) return;
    const std::string beside = std::filesystem::path{path}.replace_filename("slipway.json");
    for (const std::string& receipt : {beside, path + ".slipway.json"}) {
      if (stored.contains(receipt) && !std::ranges::contains(pushed, receipt)) stale.insert(receipt);
    }
  };
  for (const PushFile& file : plan.uploads) note(file.path());
  std::ranges::for_each(plan.deletions, note);
  for (const std::string& receipt : stale) {
    log_info("  warning: {} stays there, though the weights beside it are replaced", one_line(receipt));
  }
}

/// A flag for each file.
std::vector<char> find_held(std::span<const PushFile> files, const StoredFiles& stored, PushStore& store) {
  std::vector<std::size_t> candidates;
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto found = stored.find(files[i].path());
    if (found == stored.end() || found->second.value_or(files[i].size()) != files[i].size()) continue;
    candidates.push_back(i);
    bytes += files[i].size();
  }
  std::ranges::stable_sort(candidates, std::greater{}, [&](std::size_t i) { return files[i].size(); });
  std::vector<char> held(files.size());
  Progress progress{"comparing", bytes, Progress::Unit::bytes};
  ThreadPool{std::min(most_comparing_threads, candidates.size())}.for_each(candidates.size(), [&](std::size_t i) {
    held[candidates[i]] = static_cast<char>(store.holds(files[candidates[i]], progress));
  });
  return held;
}

}  // namespace

PushPlan plan_push(const std::vector<PushFile>& files, PushStore& store, bool add_only) {
  std::vector<std::string> paths(files.size());
  std::ranges::transform(files, paths.begin(), &PushFile::path);
  const WeightsParts parts = read_weights_parts(
      paths, [&](const std::string& path) { return std::ranges::find(files, path, &PushFile::path)->open(); });
  const StoredFiles stored = store.list();
  refuse_files_as_folders(paths, stored);
  check_weights_parts(parts, paths, stored);
  const std::vector<char> held = find_held(files, stored, store);

  PushPlan plan;
  std::vector<std::string> replaced;
  for (std::size_t i = 0; i < files.size(); ++i) {
    (held[i] != 0 ? plan.unchanged : plan.uploads).push_back(files[i]);
    if (held[i] == 0 && stored.contains(paths[i])) replaced.push_back(paths[i]);
  }
  std::ranges::stable_sort(plan.uploads, {}, &PushFile::is_receipt);
  if (add_only && !replaced.empty()) {
    throw Error{Kind::bad_input, "the destination has a different {}, and this push only adds files",
                format_list(replaced)};
  }
  if (!add_only) plan.deletions = superseded_weights(paths, parts, paths_in_store(stored));
  warn_of_stale_receipts(plan, paths, stored);
  return plan;
}

std::vector<std::string> foresee_deletions(const std::vector<std::string>& paths, const StoredFiles& stored) {
  WeightsParts parts;
  for (const std::string& path : paths) {
    if (names_weights_parts(path)) parts.try_emplace(path);
  }
  return superseded_weights(paths, parts, paths_in_store(stored));
}

std::optional<std::string> PushPlan::first_concerned(const std::set<std::string>& paths) const {
  const auto subject = [](const std::string& path) { return weights_set_of(path).value_or(path); };
  std::set<std::string> subjects;
  for (const std::vector<PushFile>* files : {&uploads, &unchanged}) {
    for (const PushFile& file : *files) subjects.insert(subject(file.path()));
  }
  for (const std::string& path : paths) {
    if (subjects.contains(subject(path))) return path;
  }
  return std::nullopt;
}

std::uint64_t PushPlan::upload_bytes() const {
  std::uint64_t bytes = 0;
  for (const PushFile& file : uploads) bytes += file.size();
  return bytes;
}

void PushPlan::require_unchanged() const {
  for (const PushFile& file : uploads) file.require_unchanged();
}

}  // namespace slipway

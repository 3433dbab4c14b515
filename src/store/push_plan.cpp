#include "store/push_plan.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/thread_pool.h"
#include "store/model_files.h"

namespace slipway {
namespace {

constexpr std::size_t most_comparing_threads = 8;
constexpr std::string_view decimal_digits = "0123456789";

struct ShardMark {
  std::size_t start;
  std::size_t size;
  std::size_t shards = 0;
};

/// The "-00001-of-00002" before a file's extension.
std::optional<ShardMark> find_shard_mark(std::string_view path) {
  const std::size_t of = path.rfind("-of-");
  if (!has_shard_name(path) || path.substr(of).contains('/')) return std::nullopt;
  const std::size_t start = path.find_last_not_of(decimal_digits, of - 1);
  const std::size_t end = path.find_first_not_of(decimal_digits, of + 4);
  if (start == path.npos || end == path.npos || path[start] != '-' || path[end] != '.') return std::nullopt;
  ShardMark mark{start, end - start};
  std::from_chars(path.data() + of + 4, path.data() + end, mark.shards);
  return mark;
}

/// A push moves files of any content, so one that is only named like an index is no error.
std::vector<std::string> shards_named_by(const PushFile& index) {
  try {
    return read_shard_index(*index.open()).shards;
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    log_info("  warning: {}", error.what());
    return {};
  }
}

/// The files that the pushed indexes name, some of which may be in the store only.
std::set<std::string> indexed_shards(std::span<const PushFile> files, const StoredFiles& stored) {
  std::set<std::string> named;
  for (const PushFile& file : files) {
    if (!file.path().ends_with(".index.json") || !weights_set_of(file.path())) continue;
    std::vector<std::string> missing;
    for (const std::string& shard : shards_named_by(file)) {
      const std::string path = std::filesystem::path{file.path()}.replace_filename(shard);
      named.insert(path);
      if (!stored.contains(path) && !std::ranges::contains(files, path, &PushFile::path)) missing.push_back(shard);
    }
    if (!missing.empty()) {
      throw Error{Kind::bad_input, "{}: names shards that are missing: {}; restore them, or remove a stale index",
                  file.open()->name(), format_list(missing)};
    }
  }
  return named;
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

std::optional<std::string> weights_set_of(std::string path) {
  for (const std::string_view suffix : {".onnx.data", ".onnx_data"}) {
    if (path.ends_with(suffix)) path.replace(path.size() - suffix.size(), suffix.size(), ".onnx");
  }
  if (!is_weights_file(std::filesystem::path{path}.filename().native())) return std::nullopt;
  if (path.ends_with(".json")) path.erase(path.rfind(".index.json"));
  if (const auto mark = find_shard_mark(path)) {
    const std::string extension = path.substr(mark->start + mark->size);
    path.erase(mark->start);
    if (!path.ends_with(extension)) path += extension;  // As in model.safetensors-00001-of-00002.safetensors.
  }
  return path;
}

std::vector<std::string> superseded_weights(std::span<const std::string> pushed, const StoredFiles& stored) {
  std::set<std::string> whole;
  std::map<std::pair<std::string, std::size_t>, std::size_t> shards_seen;
  for (const std::string& path : pushed) {
    const auto set = weights_set_of(path);
    if (!set) continue;
    const auto mark = find_shard_mark(path);
    if (mark ? ++shards_seen[{*set, mark->shards}] == mark->shards : path == *set || path.ends_with(".json")) {
      whole.insert(*set);
    }
  }
  std::vector<std::string> superseded;
  for (const auto& [path, size] : stored) {
    const auto set = weights_set_of(path);
    if (set && whole.contains(*set) && !std::ranges::contains(pushed, path)) superseded.push_back(path);
  }
  return superseded;
}

PushPlan plan_push(const std::vector<PushFile>& files, PushStore& store, bool add_only) {
  const StoredFiles stored = store.list();
  const std::set<std::string> indexed = indexed_shards(files, stored);
  const std::vector<char> held = find_held(files, stored, store);

  PushPlan plan;
  std::vector<std::string> paths;
  std::vector<std::string> replaced;
  for (std::size_t i = 0; i < files.size(); ++i) {
    (held[i] != 0 ? plan.unchanged : plan.uploads).push_back(files[i]);
    paths.push_back(files[i].path());
    if (held[i] == 0 && stored.contains(paths.back())) replaced.push_back(paths.back());
  }
  std::ranges::stable_sort(plan.uploads, {}, &PushFile::is_receipt);
  if (add_only && !replaced.empty()) {
    throw Error{Kind::bad_input, "the destination has a different {}, and this push only adds files",
                format_list(replaced)};
  }
  if (!add_only) plan.deletions = superseded_weights(paths, stored);
  std::erase_if(plan.deletions, [&](const std::string& path) { return indexed.contains(path); });
  return plan;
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

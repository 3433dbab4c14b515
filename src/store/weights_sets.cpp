#include "store/weights_sets.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "formats/onnx/graph_summary.h"
#include "store/model_files.h"

namespace slipway {
namespace {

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

std::vector<std::string> parts_named_in(const std::string& path, const ByteSource& content) {
  if (path.ends_with(".json")) return read_shard_index(content).shards;
  const std::set<std::string> data_files = summarize_onnx_graph(content).data_files;
  return {data_files.begin(), data_files.end()};
}

std::set<std::string> whole_weights_sets(std::span<const std::string> arriving, const WeightsParts& parts,
                                         std::span<const std::string> present) {
  std::set<std::string> there{arriving.begin(), arriving.end()};
  there.insert(present.begin(), present.end());
  const auto is_there = [&](const std::string& path) { return there.contains(path); };
  std::set<std::string> whole;
  std::map<std::pair<std::string, std::size_t>, std::size_t> shards_seen;
  for (const std::string& path : arriving) {
    const auto set = weights_set_of(path);
    if (!set) continue;
    bool is_whole = path == *set;
    if (names_weights_parts(path)) {
      is_whole = parts.contains(path) && std::ranges::all_of(parts.at(path), is_there);
    } else if (const auto mark = find_shard_mark(path); mark && path.ends_with(".gguf")) {
      is_whole = ++shards_seen[{*set, mark->shards}] == mark->shards;  // Only these shards load without an index.
    }
    if (is_whole) whole.insert(*set);
  }
  return whole;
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

bool names_weights_parts(const std::string& path) {
  return (path.ends_with(".json") || path.ends_with(".onnx")) && weights_set_of(path);
}

WeightsParts read_weights_parts(std::span<const std::string> paths,
                                const std::function<SharedBytes(const std::string&)>& open) {
  WeightsParts parts;
  for (const std::string& path : paths) {
    if (!names_weights_parts(path)) continue;
    try {
      std::vector<std::string> named = parts_named_in(path, *open(path));
      for (std::string& name : named) name = std::filesystem::path{path}.replace_filename(name);
      parts[path] = std::move(named);
    } catch (const Error& error) {
      if (error.kind() != Kind::bad_input) throw;
      log_info("  warning: {}", error.what());
    }
  }
  return parts;
}

std::vector<std::string> superseded_weights(std::span<const std::string> arriving, const WeightsParts& parts,
                                            std::span<const std::string> present) {
  const std::set<std::string> whole = whole_weights_sets(arriving, parts, present);
  std::set<std::string> needed{arriving.begin(), arriving.end()};
  for (const auto& [path, named] : parts) needed.insert(named.begin(), named.end());
  std::vector<std::string> superseded;
  for (const std::string& path : present) {
    const auto set = weights_set_of(path);
    if (set && whole.contains(*set) && !needed.contains(path)) superseded.push_back(path);
  }
  return superseded;
}

}  // namespace slipway

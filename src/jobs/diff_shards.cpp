#include "jobs/diff_shards.h"

#include <nlohmann/json.hpp>

#include <set>
#include <utility>

#include "store/model_files.h"

namespace slipway {
namespace {

std::set<std::string> names_in_shards(const Checkpoint& part) {
  std::set<std::string> names;
  for (const NamedTensor& named : part.tensors) names.insert(named.name);
  return names;
}

/// Nothing unless the side has an index, and tensors that each stand alone.
std::optional<ShardIndex> plain_index_of(const DiffSide& side) {
  const StoredWeights& weights = side.weights();
  if (!weights.file.ends_with(".json") || side.has_config_pointer()) return std::nullopt;
  const auto config = side.read_config_file();
  if (config && !config->value("quantization_config", Json{}).is_null()) return std::nullopt;
  return read_shard_index(*weights.folder, weights.file);
}

Checkpoint open_without_shards(const DiffSide& side, ShardIndex index, const std::set<std::string>& skipped) {
  std::erase_if(index.shards, [&](const std::string& shard) { return skipped.contains(shard); });
  std::erase_if(index.shard_of, [&](const auto& entry) { return skipped.contains(entry.second); });
  const SharedFolder& folder = side.weights().folder;
  folder->fetch(index.shards);
  std::vector<Checkpoint> shards;
  shards.reserve(index.shards.size());
  for (const std::string& shard : index.shards) shards.push_back(read_weights({folder, shard}));
  Checkpoint part = shards.empty() ? Checkpoint{} : join_shards(index, shards);
  part.config = side.read_config_file();
  return part;
}

}  // namespace

std::optional<DifferingShards> open_differing_shards(const DiffSide& a, const DiffSide& b,
                                                     const std::vector<FileChange>& changes) {
  if (a.is_local() && b.is_local()) return std::nullopt;
  const std::optional<ShardIndex> index_a = plain_index_of(a);
  const std::optional<ShardIndex> index_b = index_a ? plain_index_of(b) : std::nullopt;
  if (!index_b) return std::nullopt;

  std::set<std::string> shared{index_a->shards.begin(), index_a->shards.end()};
  for (const FileChange& change : changes) shared.erase(change.path);
  for (const auto& [one, other] : {std::pair{&*index_a, &*index_b}, std::pair{&*index_b, &*index_a}}) {
    for (const auto& [tensor, shard] : one->shard_of) {
      const auto found = other->shard_of.find(tensor);
      if (found == other->shard_of.end()) return std::nullopt;
      if (found->second != shard) shared.erase(shard);
    }
  }
  if (shared.empty()) return std::nullopt;

  DifferingShards found{open_without_shards(a, *index_a, shared), open_without_shards(b, *index_b, shared),
                        shared.size()};
  if (names_in_shards(found.a) != names_in_shards(found.b)) return std::nullopt;
  for (const auto& [tensor, shard] : index_a->shard_of) found.skipped_tensors += shared.count(shard);
  return found;
}

}  // namespace slipway

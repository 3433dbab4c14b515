#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// Whether a path from outside stays within the folder that it is joined to, and is safe to print. It is judged by its
/// spelling, so the file may still be a symbolic link, as in the Hub cache.
bool is_contained_path(std::string_view path);

/// model.safetensors.index.json or pytorch_model.bin.index.json.
struct ShardIndex {
  std::string origin;
  std::map<std::string, std::string> shard_of;  ///< By tensor.
  std::vector<std::string> shards;              ///< Sorted, each once, and all within the index's folder.
};

/// Throws bad_input, naming the file, if it is malformed.
ShardIndex read_shard_index(const ByteSource& file);

/// `shards` follows the order of the index's. Where two hold a name, the index decides.
Checkpoint join_shards(const ShardIndex& index, std::span<const Checkpoint> shards);

/// The names in the index that the joined shards lack.
std::vector<std::string> absent_tensors(const ShardIndex& index, const Checkpoint& joined);

}  // namespace slipway

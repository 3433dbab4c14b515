#pragma once

#include <optional>
#include <vector>

#include "jobs/diff_side.h"

namespace slipway {

/// Two models without the shards that they share.
struct DifferingShards {
  Checkpoint a;
  Checkpoint b;
  std::size_t skipped_shards = 0;
  std::size_t skipped_tensors = 0;
};

/// Downloads only the shards that are among `changes`. Nothing if no download can be spared, or if the tensors make no
/// sense without the other shards, as with scales and ties.
std::optional<DifferingShards> open_differing_shards(const DiffSide& a, const DiffSide& b,
                                                     const std::vector<FileChange>& changes);

}  // namespace slipway

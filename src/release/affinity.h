#pragma once

#include <cstdint>
#include <span>
#include <unordered_set>
#include <vector>

#include "base/json.h"

namespace slipway {

/// Hashes of ever longer beginnings of a request's prompt: one for each message from the first of the user's on, or
/// one every so often in a raw prompt. A system prompt alone gives none, since all conversations may share it.
using PrefixMarks = std::vector<std::uint64_t>;

PrefixMarks prefix_marks(const Json& request);

/// The prefixes that were lately sent to a replica, and so are likely to be in its cache.
class SeenPrefixes {
 public:
  void add(const PrefixMarks& marks);
  /// How many of the marks, from the first on, it has seen.
  std::size_t match(const PrefixMarks& marks) const;

 private:
  std::unordered_set<std::uint64_t> newer_;
  std::unordered_set<std::uint64_t> older_;
};

struct ReplicaStanding {
  std::size_t match = 0;
  std::size_t load = 0;         ///< Requests under way.
  std::uint64_t last_turn = 0;  ///< Higher for one that was chosen more recently.
};

/// The index of the replica with the longest match among those that the request would not take beyond 1.25 times the
/// mean load, rounded up. Ties go to the least loaded, and then in turns. There must be at least one.
std::size_t choose_replica(std::span<const ReplicaStanding> replicas);

}  // namespace slipway

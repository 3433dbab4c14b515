#include "engine/prefix_index.h"

#include <algorithm>

namespace slipway {

std::optional<PrefixIndex::Match> PrefixIndex::closest(std::uint32_t parent, std::span<const Token> tokens) const {
  std::optional<Match> best;
  const auto consider = [&](const Blocks::value_type& entry) {
    const auto& [key, block] = entry;
    const std::size_t same = std::ranges::mismatch(tokens, key.second).in1 - tokens.begin();
    if (key.first == parent && same > (best ? best->tokens : 0)) best = Match{block, same};
  };
  // In sorted order the longest common beginning is a neighbour's.
  const auto after = blocks_.lower_bound({parent, {tokens.begin(), tokens.end()}});
  if (after != blocks_.end()) consider(*after);
  if (after != blocks_.begin()) consider(*std::prev(after));
  return best;
}

void PrefixIndex::add(std::uint32_t parent, std::span<const Token> tokens, std::uint32_t block) {
  places_.emplace(block, blocks_.emplace(Key{parent, {tokens.begin(), tokens.end()}}, block).first);
}

void PrefixIndex::remove(std::uint32_t block) {
  if (const auto place = places_.extract(block)) blocks_.erase(place.mapped());
}

}  // namespace slipway

#include "kernels/attention_plan.h"

namespace slipway::kernels {
namespace {

constexpr std::size_t stretch_tokens = 4 * kv_block_tokens;

std::size_t common_blocks(std::span<const Query> queries) {
  std::span<const std::uint32_t> common = queries.front().head.blocks;
  const std::uint32_t* compared = common.data();
  for (const Query& query : queries) {
    const std::span<const std::uint32_t> table = query.head.blocks;
    common = common.first(table.data() == compared ? std::min(common.size(), table.size())
                                                   : std::ranges::mismatch(common, table).in1 - common.begin());
    compared = table.data();
  }
  return common.size();
}

/// Tables that begin alike form a tree. This adds a branch's trunk, from `first_block` on, and then its branches.
void add_branch(std::span<const Query> queries, std::size_t first_block, std::vector<Stretch>& stretches) {
  const std::size_t common = common_blocks(queries);
  const TokenRange trunk = seen_by(queries).within({first_block * kv_block_tokens, common * kv_block_tokens});
  for (std::size_t first = trunk.first; first < trunk.end; first += stretch_tokens) {
    stretches.push_back({queries, trunk.within({first, first + stretch_tokens})});
  }
  const auto next_block = [common](const Query& query) {
    return common < query.head.blocks.size() ? std::size_t{query.head.blocks[common]} : SIZE_MAX;
  };
  while (!queries.empty()) {
    const std::size_t block = next_block(queries.front());
    std::size_t count = 1;
    while (count < queries.size() && next_block(queries[count]) == block) ++count;
    if (block != SIZE_MAX) add_branch(queries.first(count), common, stretches);
    queries = queries.subspan(count);
  }
}

}  // namespace

void plan_stretches(std::span<const Query> queries, std::vector<Stretch>& stretches) {
  stretches.clear();
  add_branch(queries, 0, stretches);
}

}  // namespace slipway::kernels

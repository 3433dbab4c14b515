#include "engine/kv_cache.h"

#include <algorithm>
#include <ranges>

namespace slipway {

using kernels::PagedHead;

KvCache::KvCache(const ModelSpec& spec, std::size_t layers, std::size_t blocks)
    : layers_{layers},
      kv_heads_{spec.kv_heads},
      head_size_{spec.head_size},
      total_blocks_{blocks},
      memory_{blocks * (block_bytes(spec) / spec.layers * layers), Pages::Use::sparse} {}

std::size_t KvCache::block_bytes(const ModelSpec& spec) {
  return spec.layers * spec.kv_heads * PagedHead::block_floats(spec.head_size) * sizeof(float);
}

bool KvCache::prepare(BlockTable& table, std::size_t first, std::size_t end) {
  const std::size_t written = first / kernels::kv_block_tokens;
  const bool shared = written < table.size() && users_[table[written]] > 1;
  const std::size_t missing = std::max(blocks_for(end), table.size()) - table.size();
  if (missing + (shared ? 1 : 0) > free_blocks()) return false;
  if (shared) {
    const std::uint32_t copy = take();
    const std::size_t size = PagedHead::block_floats(head_size_);
    for (std::size_t index = 0; index < layers_ * kv_heads_; ++index) {
      std::copy_n(pool(index) + table[written] * size, size, pool(index) + copy * size);
    }
    --users_[table[written]];
    table[written] = copy;
  }
  for (std::size_t i = 0; i < missing; ++i) table.push_back(take());
  return true;
}

BlockTable KvCache::share(const BlockTable& table) {
  for (const std::uint32_t block : table) ++users_[block];
  return table;
}

void KvCache::release(BlockTable& table) {
  // Last first, so that the next sequence gets them in ascending order and attention reads memory in order.
  for (const std::uint32_t block : std::views::reverse(table)) {
    if (--users_[block] == 0) released_.push_back(block);
  }
  table.clear();
}

PagedHead KvCache::head(std::size_t layer, std::size_t kv_head, std::span<const std::uint32_t> table) const {
  return {pool(layer % layers_ * kv_heads_ + kv_head), table, head_size_};
}

std::uint32_t KvCache::take() {
  if (released_.empty()) {
    users_.push_back(1);
    return static_cast<std::uint32_t>(users_.size() - 1);
  }
  const std::uint32_t block = released_.back();
  released_.pop_back();
  users_[block] = 1;
  return block;
}

float* KvCache::pool(std::size_t index) const {
  return memory_.data<float>() + index * total_blocks_ * PagedHead::block_floats(head_size_);
}

}  // namespace slipway

#include "engine/kv_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace slipway {

using kernels::kv_block_tokens;
using kernels::PagedHead;

namespace {

std::span<const Token> tokens_of_block(std::span<const Token> tokens, std::size_t block) {
  return tokens.subspan(block * kv_block_tokens, std::min(kv_block_tokens, tokens.size() - block * kv_block_tokens));
}

}  // namespace

KvCache::KvCache(const ModelSpec& spec, std::size_t layers, std::size_t blocks, std::size_t max_idle_blocks)
    : layers_{layers},
      kv_heads_{spec.kv_heads},
      head_size_{spec.head_size},
      total_blocks_{blocks},
      max_idle_blocks_{max_idle_blocks},
      memory_{blocks * (block_bytes(spec) / spec.layers * layers), Pages::Use::sparse} {}

std::size_t KvCache::block_bytes(const ModelSpec& spec) {
  return spec.layers * spec.kv_heads * PagedHead::block_floats(spec.head_size) * sizeof(float);
}

bool KvCache::prepare(BlockTable& table, std::size_t first, std::size_t end) {
  const std::size_t written = first / kv_block_tokens;
  const bool shared = written < table.size() && blocks_[table[written]].users > 1;
  const std::size_t missing = std::max(blocks_for(end), table.size()) - table.size();
  if (missing + (shared ? 1 : 0) > free_blocks()) return false;
  if (written < table.size()) make_private(table[written]);
  for (std::size_t i = 0; i < missing; ++i) table.push_back(take());
  return true;
}

BlockTable KvCache::share(const BlockTable& table) {
  for (const std::uint32_t block : table) hold(block);
  return table;
}

void KvCache::release(BlockTable& table) {
  // Last first, as idle_ needs. The next sequence also gets them in ascending order, and so reads memory in order.
  for (const std::uint32_t block : std::views::reverse(table)) drop(block);
  table.clear();
}

void KvCache::keep(BlockTable& table, std::span<const Token> computed, std::size_t first_block, bool long_sequence) {
  for (std::size_t index = first_block; index < blocks_for(computed.size()); ++index) {
    if (kept_.contains(table[index])) continue;
    const std::uint32_t parent = index == 0 ? PrefixIndex::root(long_sequence) : table[index - 1];
    const std::span<const Token> tokens = tokens_of_block(computed, index);
    const auto twin = kept_.closest(parent, tokens);
    if (!twin || twin->tokens < tokens.size()) {
      kept_.add(parent, tokens, table[index]);
    } else if (tokens.size() == kv_block_tokens) {
      hold(twin->block);
      drop(std::exchange(table[index], twin->block));
    }
  }
}

std::size_t KvCache::reuse(BlockTable& table, std::span<const Token> tokens, bool long_sequence) {
  std::size_t found = 0;
  while (found < tokens.size() && found % kv_block_tokens == 0) {
    const std::uint32_t parent = table.empty() ? PrefixIndex::root(long_sequence) : table.back();
    const auto match = kept_.closest(parent, tokens_of_block(tokens, table.size()));
    if (!match) break;
    table.push_back(match->block);
    hold(match->block);
    found += match->tokens;
  }
  return found;
}

PagedHead KvCache::head(std::size_t layer, std::size_t kv_head, std::span<const std::uint32_t> table) const {
  return {pool(layer % layers_ * kv_heads_ + kv_head), table, head_size_};
}

std::uint32_t KvCache::take() {
  std::uint32_t block = 0;
  if (!released_.empty()) {
    block = released_.back();
    released_.pop_back();
  } else if (!idle_.empty() && (blocks_.size() == total_blocks_ || idle_.size() >= max_idle_blocks_)) {
    block = idle_.front();
    idle_.pop_front();
    kept_.remove(block);
  } else {
    block = static_cast<std::uint32_t>(blocks_.size());
    blocks_.emplace_back();
  }
  blocks_[block].users = 1;
  return block;
}

void KvCache::hold(std::uint32_t block) {
  if (blocks_[block].users++ == 0) idle_.erase(blocks_[block].idle_place);
}

void KvCache::drop(std::uint32_t block) {
  if (--blocks_[block].users > 0) return;
  if (kept_.contains(block)) {
    blocks_[block].idle_place = idle_.insert(idle_.end(), block);
  } else {
    released_.push_back(block);
  }
}

void KvCache::make_private(std::uint32_t& block) {
  if (blocks_[block].users == 1) {
    // With no room for a copy, the index gives the block up. It has no children, since those would be free.
    if (free_blocks() == 0) kept_.remove(block);
    if (!kept_.contains(block)) return;
  }
  const std::uint32_t copy = take();
  const std::size_t size = PagedHead::block_floats(head_size_);
  for (std::size_t index = 0; index < layers_ * kv_heads_; ++index) {
    std::copy_n(pool(index) + block * size, size, pool(index) + copy * size);
  }
  drop(std::exchange(block, copy));
}

float* KvCache::pool(std::size_t index) const {
  return memory_.data<float>() + index * total_blocks_ * PagedHead::block_floats(head_size_);
}

}  // namespace slipway

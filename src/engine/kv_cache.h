#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "base/pages.h"
#include "engine/prefix_index.h"
#include "kernels/attention.h"
#include "model/spec.h"

namespace slipway {

/// The blocks that hold a sequence's keys and values, in order.
using BlockTable = std::vector<std::uint32_t>;

/// A pool of KV blocks, each for 16 tokens in all layers. Sequences share blocks until one of them writes. Blocks that
/// were given to keep() outlive their sequences until their room is needed, and then the least recently used go first.
class KvCache {
 public:
  /// With `layers` of 1 every layer uses the same memory, which is enough for sequences that fit in one batch.
  /// Once `max_idle_blocks` are only kept for reuse, those are taken in place of memory that is still untouched.
  KvCache(const ModelSpec& spec, std::size_t layers, std::size_t blocks, std::size_t max_idle_blocks = SIZE_MAX);

  static std::size_t block_bytes(const ModelSpec& spec);
  static std::size_t blocks_for(std::size_t tokens) { return divide_up(tokens, kernels::kv_block_tokens); }

  std::size_t total_blocks() const { return total_blocks_; }
  /// Those that no sequence holds, of which idle_blocks() are kept for reuse.
  std::size_t free_blocks() const { return total_blocks_ - blocks_.size() + released_.size() + idle_.size(); }
  std::size_t idle_blocks() const { return idle_.size(); }

  /// Makes positions [first, end) writable through `table`: adds blocks, and copies a shared one that `first` is in.
  /// Returns false, having changed nothing, if too few blocks are free.
  [[nodiscard]] bool prepare(BlockTable& table, std::size_t first, std::size_t end);

  BlockTable share(const BlockTable& table);
  void release(BlockTable& table);

  /// Offers for reuse the blocks of `table` from `first_block` on that hold `computed`, a sequence's first tokens. The
  /// earlier blocks must have been offered. Where the cache has a whole block already, `table` gets that one instead.
  /// Offer a partly filled block only when the sequence ends, since writing to it afterwards costs a copy.
  void keep(BlockTable& table, std::span<const Token> computed, std::size_t first_block, bool long_sequence);

  /// Fills the empty `table` with the blocks of the longest kept beginning of `tokens`, and returns its length.
  std::size_t reuse(BlockTable& table, std::span<const Token> tokens, bool long_sequence);

  kernels::PagedHead head(std::size_t layer, std::size_t kv_head, std::span<const std::uint32_t> table) const;

 private:
  struct Block {
    std::uint32_t users = 0;
    std::list<std::uint32_t>::iterator idle_place;  ///< While it is kept and has no users.
  };

  std::uint32_t take();
  void hold(std::uint32_t block);
  void drop(std::uint32_t block);
  void make_private(std::uint32_t& block);
  float* pool(std::size_t index) const;

  std::size_t layers_;
  std::size_t kv_heads_;
  std::size_t head_size_;
  std::size_t total_blocks_;
  std::size_t max_idle_blocks_;
  Pages memory_;
  std::vector<Block> blocks_;            ///< All that were ever taken.
  std::vector<std::uint32_t> released_;  ///< Taken again first, so that memory is touched only when it has to be.
  PrefixIndex kept_;
  /// Least recently used first. Whoever holds a block holds its parent and drops that later, so the first has no child.
  std::list<std::uint32_t> idle_;
};

}  // namespace slipway

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/pages.h"
#include "kernels/attention.h"
#include "model/spec.h"

namespace slipway {

/// The blocks that hold a sequence's keys and values, in order.
using BlockTable = std::vector<std::uint32_t>;

/// A pool of KV blocks, each for 16 tokens in all layers. Sequences share blocks until one of them writes.
class KvCache {
 public:
  /// With `layers` of 1 every layer uses the same memory, which is enough for sequences that fit in one batch.
  KvCache(const ModelSpec& spec, std::size_t layers, std::size_t blocks);

  static std::size_t block_bytes(const ModelSpec& spec);
  static std::size_t blocks_for(std::size_t tokens) { return divide_up(tokens, kernels::kv_block_tokens); }

  std::size_t total_blocks() const { return total_blocks_; }
  std::size_t free_blocks() const { return total_blocks_ - users_.size() + released_.size(); }

  /// Makes positions [first, end) writable through `table`: adds blocks, and copies a shared one that `first` is in.
  /// Returns false, having changed nothing, if too few blocks are free.
  [[nodiscard]] bool prepare(BlockTable& table, std::size_t first, std::size_t end);

  BlockTable share(const BlockTable& table);
  void release(BlockTable& table);

  kernels::PagedHead head(std::size_t layer, std::size_t kv_head, std::span<const std::uint32_t> table) const;

 private:
  std::uint32_t take();
  float* pool(std::size_t index) const;

  std::size_t layers_;
  std::size_t kv_heads_;
  std::size_t head_size_;
  std::size_t total_blocks_;
  Pages memory_;
  std::vector<std::uint32_t> users_;     ///< For each block that was ever taken.
  std::vector<std::uint32_t> released_;  ///< Taken again first, so that resident memory follows the peak in use.
};

}  // namespace slipway

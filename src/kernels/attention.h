#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/arithmetic.h"

namespace slipway::kernels {

inline constexpr std::size_t kv_block_tokens = 16;

/// One head's keys and values for a sequence, in blocks of 16 tokens that may lie anywhere in `pool`.
/// A block is its keys as [dimension][token], so that each token has a lane, then its values as [token][dimension].
struct PagedHead {
  float* pool;  ///< Aligned to 64 bytes.
  std::span<const std::uint32_t> blocks;
  std::size_t head_size;

  static constexpr std::size_t value_stride(std::size_t head_size) { return round_up(head_size, 16); }
  static constexpr std::size_t block_floats(std::size_t head_size) {
    return kv_block_tokens * (head_size + value_stride(head_size));
  }

  float* keys(std::size_t block) const { return pool + blocks[block] * block_floats(head_size); }
  float* values(std::size_t block) const { return keys(block) + kv_block_tokens * head_size; }
};

void store_token(const PagedHead& head, std::size_t position, const float* key, const float* value);

struct Query {
  PagedHead head;
  const float* values;
  std::size_t end_token;  ///< It attends to the tokens [first_token, end_token), at least one.
  float* result;
  std::size_t first_token = 0;
};

/// A score is scale * query . key, and then cap * tanh(score / cap) unless `cap` is 0.
struct Scoring {
  float scale;
  float cap = 0;
};

/// The softmax of the scores times the values, for queries with one pool. A query's result depends neither on the
/// others nor on where the blocks lie. A block that neighbouring queries' tables begin with is read once for all of
/// them, as long as their scores fit in a few megabytes.
void attend(std::span<const Query> queries, Scoring scoring);

}  // namespace slipway::kernels

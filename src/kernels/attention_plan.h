#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/attention.h"

/// The order in which attention reads keys and values, which is the same on every SIMD target.
namespace slipway::kernels {

struct TokenRange {
  std::size_t first;
  std::size_t end;

  bool empty() const { return first >= end; }
  TokenRange within(TokenRange other) const { return {std::max(first, other.first), std::min(end, other.end)}; }
};

/// All that the queries see. It starts with a whole block, so that a token is in the same partial sum whatever is
/// skipped.
inline TokenRange seen_by(std::span<const Query> queries) {
  TokenRange seen{SIZE_MAX, 0};
  for (const Query& query : queries) {
    seen.first = std::min(seen.first, query.first_token / kv_block_tokens * kv_block_tokens);
    seen.end = std::max(seen.end, query.end_token);
  }
  return seen;
}

/// Neighbouring queries, and a few blocks that they all have. These stay in the first cache while the queries pass.
struct Stretch {
  std::span<const Query> queries;
  TokenRange tokens;
};

/// Replaces `stretches` with ones that cover each query's tokens in ascending order, and each shared block once.
void plan_stretches(std::span<const Query> queries, std::vector<Stretch>& stretches);

}  // namespace slipway::kernels

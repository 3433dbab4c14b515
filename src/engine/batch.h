#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/token.h"

namespace slipway {

/// Consecutive tokens of one sequence. Its earlier tokens are in the KV cache already.
struct Segment {
  std::span<const Token> tokens;
  std::size_t first_position = 0;
  std::span<const std::uint32_t> blocks;  ///< With room for these tokens.
  std::size_t outputs = 0;                ///< How many of the last tokens' results are wanted.
  bool long_sequence = false;  ///< As is_long_sequence says. All tokens in the cache were computed with the same value.
  std::size_t second_text = SIZE_MAX;  ///< From this position on, tokens take the segment embedding's second row.
};

enum class Mask {
  causal,
  bidirectional,  ///< A token also sees the rest of its segment, and `outputs` counts from the segment's start.
};

struct Batch {
  std::vector<Segment> segments;
  Mask mask = Mask::causal;
};

}  // namespace slipway

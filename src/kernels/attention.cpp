#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/pages.h"
#include "kernels/attention_plan.h"
#include "kernels/elementwise.h"
#include "kernels/matrix_view.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

constexpr std::size_t tile_tokens = tile_vectors * lanes;

/// Fills the rows of `scores` from their start, and up to a whole tile with values that mean nothing.
template <std::size_t Rows>
HWY_NOINLINE void score(const Query* queries, TokenRange tokens, float* scores, std::size_t stride) {
  const PagedHead& head = queries->head;
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = queries[r].values;
  const std::size_t last_block = (tokens.end - 1) / kv_block_tokens;
  for (std::size_t first = tokens.first; first < tokens.end; first += tile_tokens, scores += tile_tokens) {
    const float* keys[tile_vectors];
    SLIPWAY_UNROLL for (std::size_t v = 0; v < tile_vectors; ++v) {
      const std::size_t token = first + v * lanes;
      keys[v] = head.keys(std::min(token / kv_block_tokens, last_block)) + token % kv_block_tokens;
    }
    Floats sums[Rows][tile_vectors];
    for_tile<Rows, tile_vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
    multiply_add(sums, rows, 0, head.head_size, [&](std::size_t k, std::size_t v) SLIPWAY_INLINE {
      return hn::Load(df, keys[v] + k * kv_block_tokens);
    });
    for_tile<Rows, tile_vectors>([&](std::size_t r, std::size_t v)
                                     SLIPWAY_INLINE { hn::Store(sums[r][v], df, scores + r * stride + v * lanes); });
  }
}

/// Turns scores into weights, zero outside [hidden, visible), and returns one over their sum. `scores` is padded to 16
/// values.
float weigh(std::span<float> scores, std::size_t hidden, std::size_t visible, Scoring scoring) {
  if (scoring.cap != 0) soft_cap(scores.subspan(hidden, visible - hidden), scoring.cap / scoring.scale);
  const float scale = scoring.scale;
  float* values = scores.data();
  const std::size_t padded = round_up(visible, 16);
  std::fill_n(values, hidden, -INFINITY);
  std::fill(values + visible, values + padded, -INFINITY);
  const Floats largest = hn::Set(df, largest_of(values, padded));
  const float total = sum_of(padded, [&](std::size_t i) SLIPWAY_INLINE {
    const Floats weight = exponential(hn::Mul(hn::Sub(hn::Load(df, values + i), largest), hn::Set(df, scale)));
    hn::Store(weight, df, values + i);
    return weight;
  });
  if (padded < scores.size()) std::ranges::fill(scores.subspan(padded), 0.0F);
  return 1 / total;
}

/// Adds the tokens' values, times the weights that the rows of `weights` start with, to some dimensions of `mixed`.
template <std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void mix(const PagedHead& head, TokenRange tokens, const float* weights, std::size_t weight_stride,
                      std::size_t dimension, float* mixed) {
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = weights + r * weight_stride;
  const std::size_t stride = PagedHead::value_stride(head.head_size);
  const auto place = [&](std::size_t r, std::size_t v) { return mixed + r * stride + dimension + v * lanes; };
  Floats sums[Rows][Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Load(df, place(r, v)); });
  const std::size_t count = tokens.end - tokens.first;
  for (std::size_t first = 0; first < count; first += kv_block_tokens) {
    const float* values = head.values((tokens.first + first) / kv_block_tokens) + dimension;
    multiply_add(sums, rows, first, std::min(first + kv_block_tokens, count),
                 [&](std::size_t k, std::size_t v)
                     SLIPWAY_INLINE { return hn::Load(df, values + (k - first) * stride + v * lanes); });
  }
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { hn::Store(sums[r][v], df, place(r, v)); });
}

enum class Half { keys, values };

/// Asks for one of so many parts of what a stretch will read.
void fetch(const Stretch& stretch, Half half, std::size_t part, std::size_t parts) {
  const PagedHead& head = stretch.queries.front().head;
  const std::size_t lines = head.head_size;  // In half a block, as a line holds 16 floats.
  const std::size_t first = lines * part / parts;
  const std::size_t end = lines * (part + 1) / parts;
  for (std::size_t block = stretch.tokens.first / kv_block_tokens; block * kv_block_tokens < stretch.tokens.end;
       ++block) {
    const float* floats = half == Half::keys ? head.keys(block) : head.values(block);
    for (std::size_t line = first; line < end; ++line) __builtin_prefetch(floats + 16 * line, 0, 2);
  }
}

/// Calls `work.operator()<Rows>(queries, tokens)` for each tile of each stretch, while the next stretch is fetched.
template <typename Work>
void for_each_patch(std::span<const Stretch> stretches, Half half, const Work& work) {
  for (std::size_t index = 0; index < stretches.size(); ++index) {
    std::span<const Query> queries = stretches[index].queries;
    const std::size_t tiles = divide_up(queries.size(), tile_rows);
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      if (index + 1 < stretches.size()) {
        fetch(stretches[index + 1], half, tile, tiles);
      } else if (half == Half::keys) {
        fetch(stretches.front(), Half::values, tile, tiles);
      }
      // Tiles of even height: seven queries run faster as four and three than as six and one.
      const std::size_t count = divide_up(queries.size(), tiles - tile);
      const TokenRange tokens = seen_by(queries.first(count)).within(stretches[index].tokens);
      if (!tokens.empty()) {
        with_constant<tile_rows>(count,
                                 [&]<std::size_t Rows>() { work.template operator()<Rows>(queries.data(), tokens); });
      }
      queries = queries.subspan(count);
    }
  }
}

/// Room for a tile that starts in the last block, in an odd number of cache lines.
std::size_t score_stride(TokenRange seen) { return round_up(seen.end - seen.first, 32) + 48; }

void attend_together(std::span<const Query> queries, Scoring scoring) {
  const TokenRange seen = seen_by(queries);
  const std::size_t size = queries.front().head.head_size;
  const std::size_t stride = score_stride(seen);
  const std::size_t mixed_stride = PagedHead::value_stride(size);
  thread_local Pages memory;
  thread_local std::vector<Stretch> stretches;
  thread_local std::vector<float> inverse_totals;
  memory.reserve(std::bit_ceil(queries.size() * (stride + mixed_stride) * sizeof(float)));
  const Matrix mixed{memory.data<float>(), queries.size(), size, mixed_stride};
  const Matrix scores{memory.data<float>() + mixed.rows * mixed_stride, queries.size(), seen.end - seen.first, stride};
  const auto scores_of = [&](const Query* query, TokenRange tokens) {
    return &scores.row(query - queries.data())[tokens.first - seen.first];
  };

  plan_stretches(queries, stretches);
  for_each_patch(stretches, Half::keys, [&]<std::size_t Rows>(const Query* tile, TokenRange tokens) {
    score<Rows>(tile, tokens, scores_of(tile, tokens), stride);
  });
  inverse_totals.resize(queries.size());
  for (std::size_t r = 0; r < queries.size(); ++r) {
    inverse_totals[r] =
        weigh(scores.row(r), queries[r].first_token - seen.first, queries[r].end_token - seen.first, scoring);
  }
  std::fill_n(memory.data<float>(), mixed.rows * mixed_stride, 0.0F);
  for_each_patch(stretches, Half::values, [&]<std::size_t Rows>(const Query* tile, TokenRange tokens) {
    const float* weights = scores_of(tile, tokens);
    float* sums = mixed.row(tile - queries.data()).data();
    std::size_t dimension = 0;
    for (; dimension + tile_vectors * lanes <= size; dimension += tile_vectors * lanes) {
      mix<Rows, tile_vectors>(tile->head, tokens, weights, stride, dimension, sums);
    }
    for (; dimension < size; dimension += lanes) mix<Rows, 1>(tile->head, tokens, weights, stride, dimension, sums);
  });
  for (std::size_t r = 0; r < queries.size(); ++r) {
    for (std::size_t i = 0; i < size; i += lanes) {
      store_within(hn::Mul(hn::Load(df, &mixed.row(r)[i]), hn::Set(df, inverse_totals[r])), queries[r].result, i, size);
    }
  }
}

void attend(std::span<const Query> queries, Scoring scoring) {
  constexpr std::size_t max_scores = (3 << 20) / sizeof(float);
  if (queries.empty()) return;
  const std::size_t most = std::max(tile_rows, max_scores / score_stride(seen_by(queries)));
  for (std::size_t groups = divide_up(queries.size(), most); groups > 0; --groups) {
    const std::size_t count = divide_up(queries.size(), groups);
    attend_together(queries.first(count), scoring);
    queries = queries.subspan(count);
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(attend);

void attend(std::span<const Query> queries, Scoring scoring) { HWY_DYNAMIC_DISPATCH(attend)(queries, scoring); }

void store_token(const PagedHead& head, std::size_t position, const float* key, const float* value) {
  const std::size_t block = position / kv_block_tokens;
  const std::size_t slot = position % kv_block_tokens;
  float* keys = head.keys(block) + slot;
  for (std::size_t i = 0; i < head.head_size; ++i) keys[i * kv_block_tokens] = key[i];
  std::copy_n(value, head.head_size, head.values(block) + slot * PagedHead::value_stride(head.head_size));
}

}  // namespace slipway::kernels
#endif

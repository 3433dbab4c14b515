#include "kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "base/pages.h"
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

/// Fills `scores`, and its rows' padding up to a whole tile with values that mean nothing.
template <std::size_t Rows>
HWY_NOINLINE void score(const Query* queries, const PagedHead& head, Matrix scores) {
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = queries[r].values;
  const std::size_t last_block = (scores.columns - 1) / kv_block_tokens;
  for (std::size_t first = 0; first < scores.columns; first += tile_tokens) {
    const float* keys[tile_vectors];
    SLIPWAY_UNROLL for (std::size_t v = 0; v < tile_vectors; ++v) {
      const std::size_t token = first + v * lanes;
      keys[v] = head.keys(std::min(token / kv_block_tokens, last_block)) + token % kv_block_tokens;
    }
    Floats sums[Rows][tile_vectors];
    for_tile<Rows, tile_vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
    multiply_add(sums, rows, 0, head.head_size, [&](std::size_t k, std::size_t v) SLIPWAY_INLINE {
      const float* key = keys[v] + k * kv_block_tokens;
      // A short tile means decode, where the blocks come from memory: ask for their values while the keys are read.
      if constexpr (Rows < tile_rows) __builtin_prefetch(key + kv_block_tokens * head.head_size, 0, 2);
      return hn::Load(df, key);
    });
    for_tile<Rows, tile_vectors>([&](std::size_t r, std::size_t v)
                                     HWY_ATTR { hn::Store(sums[r][v], df, scores.row(r).data() + first + v * lanes); });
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

template <std::size_t Rows, std::size_t Vectors>
HWY_NOINLINE void mix(const Query* queries, const PagedHead& head, ConstMatrix weights, const float* inverse_totals,
                      std::size_t dimension) {
  const float* rows[Rows];
  for (std::size_t r = 0; r < Rows; ++r) rows[r] = weights.row(r).data();
  const std::size_t stride = PagedHead::value_stride(head.head_size);
  Floats sums[Rows][Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
  for (std::size_t first = 0; first < weights.columns; first += kv_block_tokens) {
    const float* values = head.values(first / kv_block_tokens) + dimension;
    multiply_add(sums, rows, first, std::min(first + kv_block_tokens, weights.columns),
                 [&](std::size_t k, std::size_t v)
                     HWY_ATTR { return hn::Load(df, values + (k - first) * stride + v * lanes); });
  }
  HWY_ALIGN float results[Rows][Vectors * lanes];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
    hn::Store(hn::Mul(sums[r][v], hn::Set(df, inverse_totals[r])), df, results[r] + v * lanes);
  });
  for (std::size_t r = 0; r < Rows; ++r) {
    std::copy_n(results[r], std::min(Vectors * lanes, head.head_size - dimension), queries[r].result + dimension);
  }
}

template <std::size_t Rows>
void attend_tile(const Query* queries, PagedHead head, Scoring scoring) {
  std::size_t skipped = SIZE_MAX;
  std::size_t end = 0;
  for (std::size_t r = 0; r < Rows; ++r) {
    // Whole blocks, so that a token is in the same partial sum whatever is skipped.
    skipped = std::min(skipped, queries[r].first_token / kv_block_tokens * kv_block_tokens);
    end = std::max(end, queries[r].end_token);
  }
  head.blocks = head.blocks.subspan(skipped / kv_block_tokens);
  const std::size_t tokens = end - skipped;
  const std::size_t stride = round_up(tokens, 64) + 16;
  thread_local Pages memory;
  memory.reserve(std::bit_ceil(tile_rows * stride * sizeof(float)));
  const Matrix scores{memory.data<float>(), Rows, tokens, stride};
  score<Rows>(queries, head, scores);
  float inverse_totals[Rows];
  for (std::size_t r = 0; r < Rows; ++r) {
    inverse_totals[r] = weigh(scores.row(r), queries[r].first_token - skipped, queries[r].end_token - skipped, scoring);
  }
  std::size_t dimension = 0;
  for (; dimension + tile_vectors * lanes <= head.head_size; dimension += tile_vectors * lanes) {
    mix<Rows, tile_vectors>(queries, head, scores, inverse_totals, dimension);
  }
  for (; dimension < head.head_size; dimension += lanes) mix<Rows, 1>(queries, head, scores, inverse_totals, dimension);
}

void attend(std::span<const Query> queries, const PagedHead& head, Scoring scoring) {
  // Tiles of even height: seven queries run faster as four and three than as six and one.
  for (std::size_t tiles = divide_up(queries.size(), tile_rows); tiles > 0; --tiles) {
    const std::size_t count = divide_up(queries.size(), tiles);
    with_constant<tile_rows>(count, [&]<std::size_t Rows>() { attend_tile<Rows>(queries.data(), head, scoring); });
    queries = queries.subspan(count);
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(attend);

void attend(std::span<const Query> queries, const PagedHead& head, Scoring scoring) {
  HWY_DYNAMIC_DISPATCH(attend)(queries, head, scoring);
}

void store_token(const PagedHead& head, std::size_t position, const float* key, const float* value) {
  const std::size_t block = position / kv_block_tokens;
  const std::size_t slot = position % kv_block_tokens;
  float* keys = head.keys(block) + slot;
  for (std::size_t i = 0; i < head.head_size; ++i) keys[i * kv_block_tokens] = key[i];
  std::copy_n(value, head.head_size, head.values(block) + slot * PagedHead::value_stride(head.head_size));
}

}  // namespace slipway::kernels
#endif

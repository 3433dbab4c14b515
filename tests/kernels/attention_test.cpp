#include "kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "base/pages.h"
#include "kernels/attention_plan.h"
#include "support/every_target.h"
#include "support/random_values.h"

namespace slipway::kernels {
namespace {

using Attention = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Attention);

void check_attention(std::size_t window, Scoring scoring) {
  constexpr std::size_t tokens = 83;
  const std::vector<std::uint32_t> blocks{5, 0, 7, 2, 3, 6};
  for (const std::size_t size : {6, 16, 64, 80, 128}) {
    // What a block held before must not matter.
    const Pages pool{8 * PagedHead::block_floats(size) * sizeof(float), Pages::Use::dense};
    std::fill_n(pool.data<float>(), pool.size() / sizeof(float), NAN);
    const PagedHead head{pool.data<float>(), blocks, size};
    const auto keys = random_values(tokens * size, 1);
    const auto values = random_values(tokens * size, 2);
    const auto asked = random_values(tokens * size, 3);
    std::vector<float> results(tokens * size);
    std::vector<Query> queries;
    for (std::size_t t = 0; t < tokens; ++t) {
      store_token(head, t, &keys[t * size], &values[t * size]);
      queries.push_back({head, &asked[t * size], t + 1, &results[t * size], t - std::min(t, window - 1)});
    }
    attend(queries, scoring);

    for (std::size_t t = 0; t < tokens; ++t) {
      std::vector<double> mixed(size);
      double total = 0;
      for (std::size_t seen = queries[t].first_token; seen <= t; ++seen) {
        double score = 0;
        for (std::size_t i = 0; i < size; ++i) score += double{asked[t * size + i]} * keys[seen * size + i];
        score *= scoring.scale;
        const double weight = std::exp(scoring.cap == 0 ? score : scoring.cap * std::tanh(score / scoring.cap));
        total += weight;
        for (std::size_t i = 0; i < size; ++i) mixed[i] += weight * values[seen * size + i];
      }
      std::vector<float> alone(size);
      const Query query[] = {{head, &asked[t * size], t + 1, alone.data(), queries[t].first_token}};
      attend(query, scoring);
      for (std::size_t i = 0; i < size; ++i) {
        ASSERT_NEAR(results[t * size + i], mixed[i] / total, 2e-5) << "size " << size << ", token " << t;
        ASSERT_EQ(results[t * size + i], alone[i]);
      }
    }
  }
}

TEST_P(Attention, MatchesTheScalarFormulaAloneAndTogether) { check_attention(SIZE_MAX, {0.3F}); }

TEST_P(Attention, SeesOnlyItsWindow) {
  for (const std::size_t window : {1, 16, 21}) check_attention(window, {0.3F});
}

TEST_P(Attention, CapsScores) { check_attention(40, {0.3F, 1.5F}); }

/// Sequences whose tables form a tree, with a stranger among them, and three queries for the last token of each.
struct Family {
  static constexpr std::size_t size = 80;
  const Pages pool{20 * PagedHead::block_floats(size) * sizeof(float), Pages::Use::dense};
  const std::vector<std::vector<std::uint32_t>> tables{
      {0, 1, 2, 3, 4, 5, 6}, {0, 1, 2, 3, 4, 7, 8, 9}, {0, 1, 2, 3, 4, 7, 10}, {0, 1, 2, 3, 4}, {0, 11}, {12, 13}};
  const std::vector<float> asked = random_values(3 * tables.size() * size, 1);
  std::vector<float> results = std::vector<float>(asked.size());
  std::vector<Query> queries;

  explicit Family(std::size_t window) {
    std::fill_n(pool.data<float>(), pool.size() / sizeof(float), NAN);
    for (const auto& table : tables) {
      const PagedHead head{pool.data<float>(), table, size};
      const std::size_t end = table.size() * kv_block_tokens - table.back();
      for (std::size_t t = 0; t < end; ++t) {
        const auto stored = random_values(2 * size, table[t / kv_block_tokens] * 16 + t % 16);
        store_token(head, t, stored.data(), &stored[size]);
      }
      for (int copy = 0; copy < 3; ++copy) {
        const std::size_t column = queries.size() * size;
        queries.push_back({head, &asked[column], end, &results[column], end - std::min(end, window)});
      }
    }
  }
};

TEST_P(Attention, GivesSequencesThatShareBlocksWhatEachGetsAlone) {
  for (const std::size_t window : {1000, 30}) {
    Family family{window};
    attend(family.queries, {0.3F});
    const std::vector<float> together = family.results;
    for (const Query& query : family.queries) attend({&query, 1}, {0.3F});
    EXPECT_EQ(together, family.results);
  }
}

TEST(AttentionPlan, ReadsEachBlockOnce) {
  const Family family{1000};
  std::vector<Stretch> stretches;
  plan_stretches(family.queries, stretches);
  std::vector<int> reads(14);
  for (const auto& [queries, tokens] : stretches) {
    for (std::size_t t = tokens.first; t < tokens.end; t += kv_block_tokens) {
      ++reads[queries.front().head.blocks[t / kv_block_tokens]];
    }
  }
  EXPECT_EQ(reads, std::vector<int>(14, 1));
}

}  // namespace
}  // namespace slipway::kernels

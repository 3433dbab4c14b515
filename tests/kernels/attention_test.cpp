#include "kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "base/pages.h"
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
      queries.push_back({&asked[t * size], t + 1, &results[t * size], t - std::min(t, window - 1)});
    }
    attend(queries, head, scoring);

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
      const Query query[] = {{&asked[t * size], t + 1, alone.data(), queries[t].first_token}};
      attend(query, head, scoring);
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

}  // namespace
}  // namespace slipway::kernels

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

TEST_P(Attention, MatchesTheScalarFormulaAloneAndTogether) {
  constexpr std::size_t tokens = 83;
  constexpr float scale = 0.3F;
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
      queries.push_back({&asked[t * size], t + 1, &results[t * size]});
    }
    attend(queries, head, scale);

    for (std::size_t t = 0; t < tokens; ++t) {
      std::vector<double> mixed(size);
      double total = 0;
      for (std::size_t seen = 0; seen <= t; ++seen) {
        double score = 0;
        for (std::size_t i = 0; i < size; ++i) score += double{asked[t * size + i]} * keys[seen * size + i];
        const double weight = std::exp(score * scale);
        total += weight;
        for (std::size_t i = 0; i < size; ++i) mixed[i] += weight * values[seen * size + i];
      }
      std::vector<float> alone(size);
      const Query query[] = {{&asked[t * size], t + 1, alone.data()}};
      attend(query, head, scale);
      for (std::size_t i = 0; i < size; ++i) {
        ASSERT_NEAR(results[t * size + i], mixed[i] / total, 2e-5) << "size " << size << ", token " << t;
        ASSERT_EQ(results[t * size + i], alone[i]);
      }
    }
  }
}

}  // namespace
}  // namespace slipway::kernels

#include "measure/latency.h"

#include <gtest/gtest.h>

#include <set>

#include "measure/load_prompts.h"

namespace slipway {
namespace {

TEST(Latency, TheKnownCase) {
  const std::array sample{2.3565261363983154, 1.762206792831421, 1.7201383113861084, 1.749859094619751,
                          1.5198562145233154};
  EXPECT_EQ(percentile_of(sample, 5), 1.559912633895874);
  EXPECT_EQ(percentile_of(sample, 50), 1.749859094619751);
  EXPECT_EQ(percentile_of(sample, 99), 2.3327533626556396);
  EXPECT_EQ(mean_of(sample), 1.8217173099517823);
}

TEST(Latency, TheEndsAndASingleValue) {
  EXPECT_EQ(percentile_of(std::array{3.0, 1.0}, 0), 1);
  EXPECT_EQ(percentile_of(std::array{3.0, 1.0}, 100), 3);
  EXPECT_EQ(percentile_of(std::array{7.0}, 99), 7);
}

TEST(LoadPrompts, DifferAsEarlyAsTheyCan) {
  std::set<std::size_t> first_choices;
  std::set<std::pair<std::size_t, std::size_t>> first_pairs;
  for (std::size_t index = 0; index < 49; ++index) {
    const std::vector<std::size_t> prompt = draw_prompt(1, index, 10, 7);
    if (index < 7) first_choices.insert(prompt[0]);
    first_pairs.emplace(prompt[0], prompt[1]);
  }
  EXPECT_EQ(first_choices.size(), 7);
  EXPECT_EQ(first_pairs.size(), 49);
  EXPECT_NE(draw_prompt(1, 0, 10, 7), draw_prompt(2, 0, 10, 7));
}

}  // namespace
}  // namespace slipway

#include "chat/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace slipway {

std::vector<double> mean_logprobs(std::span<const Choice> candidates) {
  std::vector<double> means;
  for (const Choice& candidate : candidates) {
    double sum = 0;
    for (const GeneratedToken& token : candidate.tokens) sum += token.sampled.logprob;
    means.push_back(sum / static_cast<double>(candidate.tokens.size()));
  }
  return means;
}

std::vector<Choice> best_of(std::vector<Choice> candidates, std::span<const double> rewards, std::size_t count) {
  std::vector<std::size_t> order(candidates.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t i) { return std::isnan(rewards[i]) ? -HUGE_VAL : rewards[i]; });
  std::vector<Choice> best;
  for (const std::size_t i : std::span{order}.first(count)) best.push_back(std::move(candidates[i]));
  return best;
}

}  // namespace slipway

#include "arena/pair_choice.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace slipway {
namespace {

/// Of more models than this, a random sample is looked at.
constexpr std::size_t max_weighed_models = 48;

}  // namespace

std::pair<std::size_t, std::size_t> choose_pair(const Ratings& ratings, std::span<const std::size_t> models,
                                                std::mt19937_64& random) {
  std::vector<std::size_t> positions(models.size());
  std::ranges::iota(positions, 0);
  std::ranges::shuffle(positions, random);
  positions.resize(std::min(positions.size(), max_weighed_models));
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<double> worths;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      pairs.emplace_back(positions[i], positions[j]);
      worths.push_back(std::max(1e-30, ratings.worth_of_battle(models[positions[i]], models[positions[j]])));
    }
  }
  return pairs[std::discrete_distribution<std::size_t>{worths.begin(), worths.end()}(random)];
}

}  // namespace slipway

#include "measure/latency.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace slipway {

double mean_of(std::span<const double> sample) {
  return std::accumulate(sample.begin(), sample.end(), 0.0) / static_cast<double>(sample.size());
}

double percentile_of(std::span<const double> sample, double percent) {
  std::vector<double> sorted{sample.begin(), sample.end()};
  std::ranges::sort(sorted);
  const double rank = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (rank - static_cast<double>(below));
}

}  // namespace slipway

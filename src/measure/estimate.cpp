#include "measure/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"

namespace slipway {

std::optional<Estimate> estimate_mean(std::span<const double> series, std::size_t run_length) {
  if (series.empty()) return std::nullopt;
  const auto count = static_cast<double>(series.size());
  const double mean = std::accumulate(series.begin(), series.end(), 0.0) / count;
  if (series.size() < 2 * run_length) return Estimate{mean};

  double squares = 0;
  for (std::size_t first = 0; first < series.size(); first += run_length) {
    double excess = 0;
    for (const double value : series.subspan(first, std::min(run_length, series.size() - first)))
      excess += value - mean;
    squares += excess * excess;
  }
  const auto runs = static_cast<double>(divide_up(series.size(), run_length));
  return Estimate{mean, std::sqrt(squares * runs / (runs - 1)) / count};
}

Estimate exponential(const Estimate& estimate) {
  const double value = std::exp(estimate.value);
  return {value, estimate.standard_error.transform([&](double error) { return error * value; })};
}

}  // namespace slipway

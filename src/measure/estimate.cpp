#include "measure/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/format.h"

namespace slipway {
namespace {

/// The 97.5th percentile of Student's t: a table, and then its series in 1 / degrees, which is good to 0.003.
double t_percentile(std::size_t degrees) {
  constexpr double first[] = {12.706, 4.303, 3.182, 2.776};
  if (degrees <= std::size(first)) return first[degrees - 1];
  const double inverse = 1 / static_cast<double>(degrees);
  return 1.959964 + inverse * (2.3723 + inverse * (2.8225 + inverse * 2.5558));
}

}  // namespace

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

std::optional<Interval> mean_interval(std::span<const double> series, std::size_t run_length) {
  const std::optional<Estimate> mean = estimate_mean(series, run_length);
  if (!mean || !mean->standard_error) return std::nullopt;
  const double margin = *mean->standard_error * t_percentile(divide_up(series.size(), run_length) - 1);
  return Interval{mean->value - margin, mean->value + margin};
}

Estimate exponential(const Estimate& estimate) {
  const double value = std::exp(estimate.value);
  return {value, estimate.standard_error.transform([&](double error) { return error * value; })};
}

std::string format_estimate(const std::optional<Estimate>& estimate, double scale) {
  if (!estimate) return "not measured";
  std::string text = fmt::format("{:.4g}", estimate->value * scale);
  if (estimate->standard_error) text += fmt::format(" ± {:.2g}", *estimate->standard_error * scale);
  return text;
}

}  // namespace slipway

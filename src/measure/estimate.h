#pragma once

#include <optional>
#include <span>
#include <string>

namespace slipway {

struct Estimate {
  double value = 0;
  std::optional<double> standard_error;  ///< Absent if there is too little data to tell.
};

/// The mean of a series whose neighbours may be correlated, as the tokens of a text are. Its standard error treats
/// each run of `run_length` values as one observation. Nothing for an empty series.
std::optional<Estimate> estimate_mean(std::span<const double> series, std::size_t run_length);

struct Interval {
  double low = 0;
  double high = 0;
};

/// The 95% confidence interval of that mean, by Student's t. Nothing where there is no standard error.
std::optional<Interval> mean_interval(std::span<const double> series, std::size_t run_length);

/// The exponential of an estimate, with the standard error by the delta method.
Estimate exponential(const Estimate& estimate);

/// "0.0046 ± 0.0003", both times `scale`, or "not measured".
std::string format_estimate(const std::optional<Estimate>& estimate, double scale = 1);

}  // namespace slipway

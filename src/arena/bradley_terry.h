#pragma once

#include <numbers>
#include <span>
#include <vector>

#include "arena/tally.h"

namespace slipway {

/// Elo points for one unit of log-odds.
inline constexpr double elo_scale = 400 / std::numbers::ln10;

/// The prior on a strength is normal, with a standard deviation of 1,000 Elo points.
inline constexpr double strength_prior_variance = (1000 / elo_scale) * (1000 / elo_scale);

/// The likeliest strengths, in log-odds, of models that are all linked by battles, and Laplace's approximation of their
/// uncertainty. The strengths sum to 0.
class BradleyTerry {
 public:
  BradleyTerry(std::size_t models, std::span<const Meeting> meetings);

  double strength(std::size_t model) const { return strengths_[model]; }
  /// Of the model's distance from the mean.
  double variance(std::size_t model) const;
  /// Of the distance between two models.
  double variance(std::size_t model, std::size_t other) const;

 private:
  std::span<const double> root_column(std::size_t model) const;

  std::vector<double> strengths_;
  std::vector<double> root_;  ///< A square matrix R, by columns. The covariance is R'R.
};

/// The chance that a model wins if it is stronger by `lead`.
double win_chance(double lead);

}  // namespace slipway

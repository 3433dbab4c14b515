#include "arena/bradley_terry.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

constexpr double prior_precision = 1 / strength_prior_variance;
constexpr int max_newton_steps = 200;
constexpr double settled_step = 1e-7;
constexpr Eigen::Index inverse_block = 128;

/// The log-posterior's slope and curvature at one point.
struct Slope {
  Eigen::VectorXd gradient;
  Eigen::VectorXd diagonal;     ///< Of the negated Hessian.
  std::vector<double> weights;  ///< Each meeting's part in it.
};

Slope slope_at(const Eigen::VectorXd& strengths, std::span<const Meeting> meetings) {
  Slope slope{-prior_precision * strengths, Eigen::VectorXd::Constant(strengths.size(), prior_precision), {}};
  slope.weights.reserve(meetings.size());
  for (const Meeting& meeting : meetings) {
    const double chance = win_chance(strengths[meeting.first] - strengths[meeting.second]);
    const double surprise = meeting.first_score - meeting.battles * chance;
    const double weight = meeting.battles * chance * (1 - chance);
    slope.gradient[meeting.first] += surprise;
    slope.gradient[meeting.second] -= surprise;
    slope.diagonal[meeting.first] += weight;
    slope.diagonal[meeting.second] += weight;
    slope.weights.push_back(weight);
  }
  return slope;
}

/// By conjugate gradients, which take a few passes over the meetings where a factorization takes cubic time.
Eigen::VectorXd newton_step(const Slope& slope, std::span<const Meeting> meetings) {
  Eigen::VectorXd step = Eigen::VectorXd::Zero(slope.gradient.size());
  Eigen::VectorXd residual = slope.gradient;
  Eigen::VectorXd direction = residual.cwiseQuotient(slope.diagonal);
  double size = residual.dot(direction);
  const double enough = size * 1e-10;
  for (Eigen::Index pass = 0; pass < 10 * step.size() && size > enough; ++pass) {
    Eigen::VectorXd curved = prior_precision * direction;
    for (std::size_t i = 0; i < meetings.size(); ++i) {
      const double pull = slope.weights[i] * (direction[meetings[i].first] - direction[meetings[i].second]);
      curved[meetings[i].first] += pull;
      curved[meetings[i].second] -= pull;
    }
    const double length = size / direction.dot(curved);
    step += length * direction;
    residual -= length * curved;
    const Eigen::VectorXd scaled = residual.cwiseQuotient(slope.diagonal);
    const double next_size = residual.dot(scaled);
    direction = scaled + next_size / size * direction;
    size = next_size;
  }
  return step.array() - step.mean();
}

/// Moves `strengths` to the maximum, and returns the slope there.
Slope climb(Eigen::VectorXd& strengths, std::span<const Meeting> meetings) {
  Slope slope = slope_at(strengths, meetings);
  for (int count = 0; count < max_newton_steps; ++count) {
    throw_if_interrupted();
    Eigen::VectorXd step = newton_step(slope, meetings);
    if (step.lpNorm<Eigen::Infinity>() < settled_step) return slope;
    slope = slope_at(strengths + step, meetings);
    // The function is concave, so a step gains if it still leads uphill at its end. A short one always gains.
    while (step.lpNorm<Eigen::Infinity>() > 0.25 && slope.gradient.dot(step) < 0) {
      step /= 2;
      slope = slope_at(strengths + step, meetings);
    }
    strengths += step;
  }
  throw Error{Kind::check_failed, "the ratings did not settle in {} steps", max_newton_steps};
}

/// Replaces a lower triangle by its inverse, from the left, so that each block needs only what is not yet replaced.
void invert_lower_triangle(Eigen::Ref<Eigen::MatrixXd> matrix) {
  for (Eigen::Index start = 0; start < matrix.cols(); start += inverse_block) {
    throw_if_interrupted();
    const Eigen::Index rest = matrix.cols() - start;
    Eigen::MatrixXd columns = Eigen::MatrixXd::Identity(rest, std::min(inverse_block, rest));
    matrix.bottomRightCorner(rest, rest).triangularView<Eigen::Lower>().solveInPlace(columns);
    matrix.block(0, start, start, columns.cols()).setZero();
    matrix.block(start, start, rest, columns.cols()) = columns;
  }
}

}  // namespace

BradleyTerry::BradleyTerry(std::size_t models, std::span<const Meeting> meetings) : root_(models * models) {
  const auto size = static_cast<Eigen::Index>(models);
  Eigen::VectorXd strengths = Eigen::VectorXd::Zero(size);
  const Slope slope = climb(strengths, meetings);
  strengths_.assign(strengths.begin(), strengths.end());

  // Only the prior holds the mean in place. A constant in every entry holds it firmly, and changes nothing else.
  Eigen::Map<Eigen::MatrixXd> matrix{root_.data(), size, size};
  matrix.setConstant(slope.diagonal.mean() / static_cast<double>(size));
  matrix.diagonal() += slope.diagonal;
  for (std::size_t i = 0; i < meetings.size(); ++i) {
    const auto [column, row] = std::minmax(meetings[i].first, meetings[i].second);
    matrix(row, column) -= slope.weights[i];
  }
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place{matrix};
  if (in_place.info() != Eigen::Success) throw Error{Kind::check_failed, "the ratings' intervals cannot be computed"};
  invert_lower_triangle(matrix);
  const Eigen::VectorXd mean = matrix.rowwise().mean();
  matrix.colwise() -= mean;
}

std::span<const double> BradleyTerry::root_column(std::size_t model) const {
  return std::span{root_}.subspan(model * strengths_.size(), strengths_.size());
}

double BradleyTerry::variance(std::size_t model) const {
  double sum = 0;
  for (const double value : root_column(model)) sum += value * value;
  return sum;
}

double BradleyTerry::variance(std::size_t model, std::size_t other) const {
  const std::span<const double> one = root_column(model);
  const std::span<const double> two = root_column(other);
  double sum = 0;
  for (std::size_t i = 0; i < one.size(); ++i) sum += (one[i] - two[i]) * (one[i] - two[i]);
  return sum;
}

double win_chance(double lead) { return 1 / (1 + std::exp(-lead)); }

}  // namespace slipway

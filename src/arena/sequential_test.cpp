#include "arena/sequential_test.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace slipway {
namespace {

/// `std::lgamma` writes the sign to a global, on which threads would race.
double log_factorial(double count) {
  int sign = 0;
  return lgamma_r(count + 1, &sign);
}

double log_evidence_against(double rate, const Results& results) {
  const auto wins = static_cast<double>(results.wins);
  const auto losses = static_cast<double>(results.losses);
  const double mixture = log_factorial(wins) + log_factorial(losses) - log_factorial(wins + losses + 1);
  return mixture - (wins > 0 ? wins * std::log(rate) : 0) - (losses > 0 ? losses * std::log1p(-rate) : 0);
}

bool rejects_rate(double rate, const Results& results) {
  return log_evidence_against(rate, results) >= -std::log(ab_alpha);
}

/// The last rate that is not rejected on the way from `inside` to `outside`.
double interval_edge(double inside, double outside, const Results& results) {
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (inside + outside) / 2;
    (rejects_rate(middle, results) ? outside : inside) = middle;
  }
  return inside;
}

}  // namespace

std::string_view ab_outcome_name(AbOutcome outcome) {
  constexpr std::string_view names[] = {"win", "loss", "no_difference"};
  return names[std::to_underlying(outcome)];
}

std::optional<AbOutcome> ab_outcome(const Results& challenger, std::uint64_t max_battles) {
  if (rejects_rate(0.5, challenger)) return challenger.wins > challenger.losses ? AbOutcome::win : AbOutcome::loss;
  return challenger.battles() >= max_battles ? std::optional{AbOutcome::no_difference} : std::nullopt;
}

double anytime_p_value(const Results& challenger) {
  return std::min(1.0, std::exp(-log_evidence_against(0.5, challenger)));
}

std::optional<WinRate> anytime_win_rate(const Results& challenger) {
  const std::uint64_t decided = challenger.wins + challenger.losses;
  if (decided == 0) return std::nullopt;
  const double rate = static_cast<double>(challenger.wins) / static_cast<double>(decided);
  return WinRate{rate, interval_edge(rate, 0, challenger), interval_edge(rate, 1, challenger)};
}

}  // namespace slipway

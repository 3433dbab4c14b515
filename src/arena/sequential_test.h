#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arena/tally.h"

/// Tests whether a challenger wins half of the battles that are not ties. The evidence is the likelihood ratio of a
/// uniform mixture of win rates against one half. Between equal models that ratio is a martingale with mean 1, so by
/// Ville's inequality it ever reaches 1 / alpha with a chance of at most alpha, however often it is looked at.
namespace slipway {

inline constexpr double ab_alpha = 0.05;

enum class AbOutcome { win, loss, no_difference };

std::string_view ab_outcome_name(AbOutcome outcome);

/// Nothing while the test has to go on.
std::optional<AbOutcome> ab_outcome(const Results& challenger, std::uint64_t max_battles);

/// The inverse of the evidence, and at most 1.
double anytime_p_value(const Results& challenger);

struct WinRate {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// The share of wins among wins and losses, with all rates that the same test would not reject. Nothing before either.
std::optional<WinRate> anytime_win_rate(const Results& challenger);

}  // namespace slipway

#include "arena/ratings.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <utility>

namespace slipway {
namespace {

constexpr double normal_quantile_975 = 1.959963984540054;

/// The largest first, and equal ones by their first names, so that the order of the battles does not matter.
std::vector<std::vector<std::size_t>> linked_groups(const Tally& tally) {
  std::vector<std::size_t> leaders(tally.models());
  std::ranges::iota(leaders, 0);
  const auto leader = [&](std::size_t model) {
    while (leaders[model] != model) model = leaders[model] = leaders[leaders[model]];
    return model;
  };
  for (const Meeting& meeting : tally.meetings()) {
    const std::size_t one = leader(meeting.first);
    leaders[one] = leader(meeting.second);
  }
  std::vector<std::vector<std::size_t>> groups(tally.models());
  for (std::size_t model = 0; model < tally.models(); ++model) groups[leader(model)].push_back(model);
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  const auto name = [&](std::size_t model) { return std::string_view{tally.name(model)}; };
  for (auto& group : groups) std::ranges::sort(group, {}, name);
  std::ranges::sort(groups, {}, [&](const auto& group) { return std::pair{-std::ssize(group), name(group.front())}; });
  return groups;
}

}  // namespace

double shown_rating(double rating) { return std::round(rating * 1e4) / 1e4; }

Ratings::Ratings(const Tally& tally) : places_(tally.models()), battles_{tally.battles()} {
  const std::vector<std::vector<std::size_t>> members = linked_groups(tally);
  for (std::size_t group = 0; group < members.size(); ++group) {
    for (std::size_t i = 0; i < members[group].size(); ++i) places_[members[group][i]] = {group, i};
  }
  std::vector<std::vector<Meeting>> meetings(members.size());
  for (Meeting meeting : tally.meetings()) {
    const std::size_t group = places_[meeting.first].group;
    meeting.first = places_[meeting.first].member;
    meeting.second = places_[meeting.second].member;
    meetings[group].push_back(meeting);
  }
  fits_.reserve(members.size());
  for (std::size_t group = 0; group < members.size(); ++group) {
    fits_.emplace_back(members[group].size(), meetings[group]);
  }
}

Rating Ratings::rating(std::size_t model, const std::optional<Anchor>& anchor) const {
  const auto [group, member] = places_[model];
  const BradleyTerry& fit = fits_[group];
  double value = mean_rating + elo_scale * fit.strength(member);
  double variance = fit.variance(member);
  if (anchor && places_[anchor->model].group == group) {
    const std::size_t fixed = places_[anchor->model].member;
    value = anchor->rating + elo_scale * (fit.strength(member) - fit.strength(fixed));
    variance = fit.variance(member, fixed);
  }
  const double margin = normal_quantile_975 * elo_scale * std::sqrt(variance);
  return {value, value - margin, value + margin, group};
}

double Ratings::worth_of_battle(std::size_t model, std::size_t other) const {
  double lead = 0;
  double variance = 2 * strength_prior_variance;
  if (model < models() && other < models() && places_[model].group == places_[other].group) {
    const BradleyTerry& fit = fits_[places_[model].group];
    lead = fit.strength(places_[model].member) - fit.strength(places_[other].member);
    variance = fit.variance(places_[model].member, places_[other].member);
  }
  const double information = win_chance(lead) * win_chance(-lead);
  return variance - 1 / (1 / variance + information);
}

}  // namespace slipway

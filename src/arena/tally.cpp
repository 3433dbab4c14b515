#include "arena/tally.h"

#include <utility>

#include "base/error.h"

namespace slipway {

void Results::add(Outcome outcome, std::uint64_t count) {
  wins += outcome == Outcome::model_a ? count : 0;
  losses += outcome == Outcome::model_b ? count : 0;
  ties += outcome == Outcome::tie ? count : 0;
}

std::size_t Tally::enter(std::string_view name) {
  if (const std::optional<std::size_t> known = find(name)) return *known;
  const std::size_t model = models();
  if (model == max_rated_models) {
    throw Error{Kind::bad_input, "more than {} models cannot be rated together", format_count(max_rated_models)};
  }
  names_.emplace_back(name);
  numbers_.emplace(name, model);
  results_.emplace_back();
  positions_.emplace_back(model);
  return model;
}

std::optional<std::size_t> Tally::find(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional{found->second};
}

void Tally::add(std::size_t model_a, std::size_t model_b, Outcome outcome, std::uint64_t count) {
  if (model_a < model_b) {
    std::swap(model_a, model_b);
    outcome = mirrored(outcome);
  }
  std::uint32_t& position = positions_[model_a][model_b];
  if (position == 0) {
    meetings_.push_back({static_cast<std::uint32_t>(model_a), static_cast<std::uint32_t>(model_b)});
    position = meetings_.size();
  }
  constexpr double scores[] = {1, 0, 0.5};
  Meeting& meeting = meetings_[position - 1];
  meeting.battles += static_cast<double>(count);
  meeting.first_score += static_cast<double>(count) * scores[std::to_underlying(outcome)];
  results_[model_a].add(outcome, count);
  results_[model_b].add(mirrored(outcome), count);
  battles_ += count;
}

void Tally::rename(std::size_t model, std::string name) {
  numbers_.erase(names_[model]);
  numbers_.emplace(name, model);
  names_[model] = std::move(name);
}

}  // namespace slipway

#include "arena/tally.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace slipway {

void Results::add(Outcome outcome, std::uint64_t count) {
  constexpr std::uint64_t Results::* counts[] = {&Results::wins, &Results::losses, &Results::ties};
  this->*counts[std::to_underlying(outcome)] += count;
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
  // Without branches, which random sides would mispredict half of the time.
  const std::size_t first = std::max(model_a, model_b);
  const std::size_t second = std::min(model_a, model_b);
  std::uint32_t& position = positions_[first][second];
  if (position == 0) {
    meetings_.push_back({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(second)});
    position = meetings_.size();
  }
  constexpr double scores[2][3] = {{0, 1, 0.5}, {1, 0, 0.5}};
  Meeting& meeting = meetings_[position - 1];
  meeting.battles += static_cast<double>(count);
  meeting.first_score +=
      static_cast<double>(count) * scores[static_cast<std::size_t>(first == model_a)][std::to_underlying(outcome)];
  results_[model_a].add(outcome, count);
  results_[model_b].add(mirrored(outcome), count);
  battles_ += count;
}

void Tally::add(std::span<const Game> games) {
  const auto position_of = [this](const Game& game) {
    return &positions_[std::max(game.model_a, game.model_b)][std::min(game.model_a, game.model_b)];
  };
  constexpr std::size_t ahead = 16;
  for (std::size_t i = 0; i < games.size(); ++i) {
    if (i + 2 * ahead < games.size()) {
      __builtin_prefetch(position_of(games[i + 2 * ahead]));
      const std::uint32_t position = *position_of(games[i + ahead]);
      if (position != 0) __builtin_prefetch(&meetings_[position - 1]);
    }
    add(games[i].model_a, games[i].model_b, games[i].outcome);
  }
}

void Tally::rename(std::size_t model, std::string name) {
  numbers_.erase(names_[model]);
  numbers_.emplace(name, model);
  names_[model] = std::move(name);
}

}  // namespace slipway

#include "arena/live_ratings.h"

#include <chrono>
#include <exception>

#include "arena/pair_choice.h"
#include "base/interrupt.h"
#include "base/progress.h"

namespace slipway {
namespace {

/// Keeps the fits to a fifth of one core, however many votes come.
constexpr double rest_per_fit = 4;

}  // namespace

void LiveRatings::add(std::string_view model_a, std::string_view model_b, Outcome outcome, std::uint64_t count) {
  const std::scoped_lock lock{mutex_};
  const auto number = [&](std::string_view name) {
    return tally_.models() < max_rated_models ? std::optional{tally_.enter(name)} : tally_.find(name);
  };
  const std::optional<std::size_t> one = number(model_a);
  const std::optional<std::size_t> two = number(model_b);
  if (!one || !two) {
    is_full_ = true;
    return;
  }
  tally_.add(*one, *two, outcome, count);
  if (!ratings_ || tally_.models() <= max_models_fitted_at_once) return;
  if (!fitter_.joinable()) fitter_ = std::jthread{[this](const std::stop_token& stop) { keep_fitting(stop); }};
  changed_.notify_one();
}

const Ratings& LiveRatings::latest() {
  if (!ratings_ || (ratings_->battles() != tally_.battles() && !fitter_.joinable())) ratings_.emplace(tally_);
  return *ratings_;
}

void LiveRatings::keep_fitting(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [&] { return ratings_->battles() != tally_.battles(); }) && !stop.stop_requested()) {
    const Tally copy = tally_;
    lock.unlock();
    const Stopwatch took;
    std::optional<Ratings> fitted;
    try {
      fitted.emplace(copy);
    } catch (const std::exception& error) {
      if (interrupted()) return;
      log_info("The ratings are not up to date: {}", error.what());
    }
    const std::chrono::duration<double> rest{rest_per_fit * took.seconds()};
    lock.lock();
    if (fitted) ratings_ = std::move(fitted);
    changed_.wait_for(lock, stop, rest, [] { return false; });
  }
}

std::pair<std::vector<Standing>, RatingsSummary> LiveRatings::look_up(std::span<const std::string> names) {
  const std::scoped_lock lock{mutex_};
  const Ratings& ratings = latest();
  std::vector<Standing> standings(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<std::size_t> model = tally_.find(names[i]);
    if (!model || tally_.results(*model).battles() == 0) continue;
    standings[i].results = tally_.results(*model);
    if (*model < ratings.models()) standings[i].rating = ratings.rating(*model);
  }
  return {std::move(standings), RatingsSummary{tally_.battles(), ratings.battles(), ratings.groups(), is_full_}};
}

std::pair<std::size_t, std::size_t> LiveRatings::choose_pair(std::span<const std::string> names,
                                                             std::mt19937_64& random) {
  const std::scoped_lock lock{mutex_};
  std::vector<std::size_t> models;
  models.reserve(names.size());
  for (const std::string& name : names) models.push_back(tally_.find(name).value_or(SIZE_MAX));
  return slipway::choose_pair(latest(), models, random);
}

}  // namespace slipway

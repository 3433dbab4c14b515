#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "arena/ratings.h"

namespace slipway {

/// With more models than this, a fit takes too long for a reader to wait.
inline constexpr std::size_t max_models_fitted_at_once = 100;

struct Standing {
  Results results;
  std::optional<Rating> rating;
};

struct RatingsSummary {
  std::uint64_t battles = 0;
  std::uint64_t rated_battles = 0;  ///< Fewer while a fit is behind.
  std::size_t groups = 0;
  bool is_full = false;  ///< Battles were left out because of max_rated_models.
};

/// Ratings of a tally that keeps growing. Those of a few models are always up to date. Those of many are fitted again
/// in the background, and readers get the last fit meanwhile. Safe to use from many threads.
class LiveRatings {
 public:
  void add(std::string_view model_a, std::string_view model_b, Outcome outcome, std::uint64_t count = 1);

  /// One for each name, and all from the same fit.
  std::pair<std::vector<Standing>, RatingsSummary> look_up(std::span<const std::string> names);

  /// As the free function.
  std::pair<std::size_t, std::size_t> choose_pair(std::span<const std::string> names, std::mt19937_64& random);

 private:
  const Ratings& latest();
  void keep_fitting(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Tally tally_;
  bool is_full_ = false;
  std::optional<Ratings> ratings_;
  std::jthread fitter_;
};

}  // namespace slipway

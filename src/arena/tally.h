#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arena/outcome.h"

namespace slipway {

/// A fit holds a matrix with a row and a column for each model.
inline constexpr std::size_t max_rated_models = 10'000;

/// One model's results.
struct Results {
  std::uint64_t wins = 0;
  std::uint64_t losses = 0;
  std::uint64_t ties = 0;

  std::uint64_t battles() const { return wins + losses + ties; }
  /// The model was on side A.
  void add(Outcome outcome, std::uint64_t count = 1);
};

/// All that two models did against each other.
struct Meeting {
  std::uint32_t first = 0;
  std::uint32_t second = 0;
  double battles = 0;
  double first_score = 0;  ///< A tie is half a win.
};

static_assert(max_rated_models <= UINT16_MAX);

struct Game {
  std::uint16_t model_a = 0;
  std::uint16_t model_b = 0;
  Outcome outcome = Outcome::tie;
};

/// Battles, summed for each pair of models. Its size does not depend on how many battles there are.
class Tally {
 public:
  /// Models are numbered from 0 as they are first named. Throws bad_input beyond max_rated_models.
  std::size_t enter(std::string_view name);
  std::optional<std::size_t> find(std::string_view name) const;

  /// The two must differ.
  void add(std::size_t model_a, std::size_t model_b, Outcome outcome, std::uint64_t count = 1);
  /// Several times faster for many at once, since their cache misses overlap.
  void add(std::span<const Game> games);

  std::size_t models() const { return names_.size(); }
  const std::string& name(std::size_t model) const { return names_[model]; }
  const Results& results(std::size_t model) const { return results_[model]; }
  std::span<const Meeting> meetings() const { return meetings_; }
  std::uint64_t battles() const { return battles_; }

  void rename(std::size_t model, std::string name);

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> numbers_;
  std::vector<Results> results_;
  std::vector<Meeting> meetings_;
  /// At [i][j] for j < i: the meeting's position plus 1, or 0 if there is none.
  std::vector<std::vector<std::uint32_t>> positions_;
  std::uint64_t battles_ = 0;
};

}  // namespace slipway

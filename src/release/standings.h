#pragma once

#include <array>
#include <utility>

#include "arena/live_ratings.h"
#include "base/json.h"
#include "release/database.h"

namespace slipway {

enum class Voters { people, judges };

inline constexpr std::string_view voters_names[] = {"people", "judges"};

/// The releases' ratings, by people's votes and by judges' apart. Safe to use from many threads.
class Standings {
 public:
  /// Reads the ledger's sums. Whoever adds a vote to the ledger afterwards also adds it to by().
  explicit Standings(Database& ledger);

  LiveRatings& by(Voters voters) { return ratings_.at(std::to_underlying(voters)); }

  /// Adds the arena's fields to a release's record.
  void annotate(Json& record);

  /// The rated releases by group and rating, and then those that serve and have no rating yet.
  Json leaderboard(Voters voters);

 private:
  Database& ledger_;
  std::array<LiveRatings, 2> ratings_;
};

}  // namespace slipway

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "arena/opening.h"
#include "arena/outcome.h"
#include "release/database.h"
#include "release/standings.h"

namespace slipway {

struct Battle {
  std::string model_a;
  std::string model_b;
  Opening opening;
  std::string reply_a;
  std::string reply_b;
};

/// What a vote reveals.
struct BattleSides {
  std::string model_a;
  std::string model_b;
};

/// The ledger's battles. A vote, the sums and the A/B test that it belongs to change in one transaction, which is on
/// disk when the call returns. Safe to use from many threads.
class BattleLog {
 public:
  BattleLog(Database& ledger, Standings& standings) : ledger_{ledger}, standings_{standings} {}

  /// Keeps a battle for a person to vote on, for a week. Returns its id.
  std::string open(const Battle& battle);

  /// Nothing if the battle has its vote already. Throws not_found.
  std::optional<BattleSides> vote(const std::string& id, Outcome outcome, const std::optional<std::string>& voter);

  /// Does nothing if the test has ended meanwhile. No verdict is a tie.
  void add_judged(const Battle& battle, std::optional<Outcome> verdict, std::int64_t test);

  /// The battles with votes, oldest first, as CSV that `rate` reads. The ledger is free while `send` runs.
  void export_csv(Voters voters, const std::function<void(std::string_view)>& send);

 private:
  std::string insert(const Battle& battle);
  void add_to_sums(Voters voters, BattleSides sides, Outcome outcome);

  Database& ledger_;
  Standings& standings_;
};

}  // namespace slipway

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "release/ab_tests.h"
#include "release/battle_log.h"
#include "release/platform.h"
#include "release/standings.h"

namespace slipway {

struct BattleRequest {
  std::optional<Opening> opening;   ///< Absent: a built-in one.
  std::vector<std::string> models;  ///< Two ids or names, or none to have the pair chosen.
  std::optional<std::size_t> max_tokens;
};

/// Compares a platform's releases. Safe to use from many threads.
class Arena {
 public:
  /// Make it before the platform starts: it adds the ratings to the platform's records.
  explicit Arena(Platform& platform);

  /// Resumes the A/B tests. Call it after the platform has started.
  void start() { tests_.start(); }

  /// A battle for a person to vote on, with its id.
  std::pair<std::string, Battle> open_battle(const BattleRequest& request, const Router::Watch& watch);

  Standings& standings() { return *standings_; }
  BattleLog& battles() { return battles_; }
  AbTests& tests() { return tests_; }

 private:
  std::pair<std::string, std::string> choose_releases(const std::vector<std::string>& candidates);
  Battle fight_chosen(const Opening& opening, std::optional<std::size_t> max_tokens, const Router::Watch& watch);

  Platform& platform_;
  std::shared_ptr<Standings> standings_;
  BattleLog battles_;
  AbTests tests_;
};

}  // namespace slipway

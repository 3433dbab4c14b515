#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "release/ab_ledger.h"
#include "release/battle_log.h"
#include "release/platform.h"

namespace slipway {

/// Takes A/B tests from the queue to their end. All of their state is in the ledger, and a thread keeps doing what that
/// calls for, so a restart needs no step of its own. Safe to use from many threads.
class AbTests {
 public:
  AbTests(Platform& platform, BattleLog& battles) : platform_{platform}, battles_{battles} {}

  /// Call it once, after the platform has started.
  void start();

  /// Protects both releases, which may be given by name. If the same test is open already, it returns that.
  AbTest queue(AbSettings settings, std::vector<Opening> prompts);
  /// One that has ended, or has its outcome, stays as it is.
  AbTest cancel(std::int64_t id);

  AbLedger ledger() { return AbLedger{platform_.database()}; }

 private:
  void advance();
  void advance(const AbTest& test);
  void start_judging(const AbTest& test);
  void promote_winner(const AbTest& test);
  void close(const AbTest& test, std::string_view status, const std::optional<std::string>& reason = {});
  void log(const AbTest& test, std::string_view line);

  Platform& platform_;
  BattleLog& battles_;
  std::mutex mutex_;         ///< Held while tests open and close, and protection changes.
  std::int64_t judged_ = 0;  ///< The test that `judging_` works for.
  std::jthread judging_;
  std::jthread keeper_;
};

}  // namespace slipway

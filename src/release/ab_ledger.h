#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arena/opening.h"
#include "arena/sequential_test.h"
#include "base/json.h"
#include "release/database.h"

namespace slipway {

inline constexpr std::size_t default_ab_battles = 1000;
inline constexpr std::size_t max_ab_battles = 10'000'000;

struct AbSettings {
  std::string challenger;
  std::string champion;
  std::optional<std::string> judge;  ///< A SOURCE or a URL. Absent: people vote.
  std::uint64_t max_battles = default_ab_battles;
  bool promote = false;

  bool operator==(const AbSettings&) const = default;
};

struct AbTest {
  std::int64_t id = 0;
  AbSettings settings;
  std::string timestamp;
  std::string status;  ///< "queued" or "running", and then "done", "failed" or "cancelled".
  Results results;     ///< The challenger's.
  std::uint64_t prompts = 0;
  std::uint64_t unreadable = 0;  ///< Ties for which the judge gave no verdict.
  std::uint64_t skipped = 0;     ///< Prompts that a release or the judge refused.
  std::optional<std::string> promoted;
  std::optional<std::string> reason;  ///< In a running test: why it is about to fail.
  std::int64_t exit_status = 0;       ///< Of `slipway ab`.

  bool is_open() const { return status == "queued" || status == "running"; }
  bool involves(std::string_view release) const {
    return settings.challenger == release || settings.champion == release;
  }
  bool has_ended_battles() const { return outcome() || reason; }
  std::optional<AbOutcome> outcome() const { return ab_outcome(results, settings.max_battles); }
};

Json ab_json(const AbTest& test);

/// The ledger's A/B tests. It holds no state of its own.
class AbLedger {
 public:
  explicit AbLedger(Database& ledger) : ledger_{ledger} {}

  std::int64_t add(const AbSettings& settings, const std::vector<Opening>& prompts);

  /// Throws not_found.
  AbTest test(std::int64_t id);
  /// Newest first.
  std::vector<AbTest> all();
  /// Oldest first.
  std::vector<AbTest> open();
  std::vector<Opening> prompts(std::int64_t id);

  /// `outcome` has the challenger on side A.
  void count(std::int64_t id, Outcome outcome);
  void count_unreadable(std::int64_t id);
  void count_skipped(std::int64_t id);

  void set_status(std::int64_t id, std::string_view status);
  void set_reason(std::int64_t id, std::string_view reason, std::int64_t exit_status);
  void set_promoted(std::int64_t id, std::string_view release);
  void set_champion(std::int64_t id, std::string_view release);

 private:
  std::vector<AbTest> select(std::string_view clauses, SqlValues values = {});

  Database& ledger_;
};

}  // namespace slipway

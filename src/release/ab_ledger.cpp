#include "release/ab_ledger.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "release/ledger.h"

namespace slipway {
namespace {

std::optional<std::string> ab_text_or_none(const SqlRow& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional{row.text(column)};
}

}  // namespace

Json ab_json(const AbTest& test) {
  const std::optional<WinRate> rate = anytime_win_rate(test.results);
  return {{"id", test.id},
          {"challenger", test.settings.challenger},
          {"champion", test.settings.champion},
          {"judge", or_null(test.settings.judge)},
          {"prompts", test.settings.judge ? Json(test.prompts) : Json()},
          {"status", test.status},
          {"outcome", test.status == "done" ? Json(ab_outcome_name(*test.outcome())) : Json()},
          {"wins", test.results.wins},
          {"losses", test.results.losses},
          {"ties", test.results.ties},
          {"battles", test.results.battles()},
          {"max_battles", test.settings.max_battles},
          {"unreadable", test.unreadable},
          {"skipped", test.skipped},
          {"win_rate", rate ? Json(rate->value) : Json()},
          {"win_rate_low", rate ? Json(rate->low) : Json()},
          {"win_rate_high", rate ? Json(rate->high) : Json()},
          {"p_value", anytime_p_value(test.results)},
          {"promote", test.settings.promote},
          {"promoted", or_null(test.promoted)},
          {"reason", or_null(test.reason)},
          {"exit_status", test.is_open() ? Json() : Json(test.exit_status)},
          {"timestamp", test.timestamp}};
}

std::int64_t AbLedger::add(const AbSettings& settings, const std::vector<Opening>& prompts) {
  std::int64_t id = 0;
  ledger_.transaction([&] {
    id = *ledger_.integer(
        "INSERT INTO ab_tests (challenger, champion, judge, max_battles, promote, timestamp, status)"
        " VALUES (?, ?, nullif(?, ''), ?, ?, ?, ?) RETURNING id",
        {settings.challenger, settings.champion, settings.judge.value_or(""),
         static_cast<std::int64_t>(settings.max_battles), std::int64_t{settings.promote ? 1 : 0}, ledger_time(),
         settings.judge ? "queued" : "running"});
    std::int64_t number = 0;
    for (const Opening& prompt : prompts) {
      ledger_.execute("INSERT INTO ab_prompts VALUES (?, ?, ?)", {id, ++number, dump_json(opening_json(prompt))});
    }
  });
  return id;
}

std::vector<AbTest> AbLedger::select(std::string_view clauses, SqlValues values) {
  std::vector<AbTest> tests;
  const auto take = [&](const SqlRow& row) {
    const auto amount = [&](int column) { return static_cast<std::uint64_t>(row.integer(column)); };
    tests.push_back({.id = row.integer(0),
                     .settings = {row.text(1), row.text(2), ab_text_or_none(row, 3), amount(4), amount(5) != 0},
                     .timestamp = row.text(6),
                     .status = row.text(7),
                     .results = {amount(8), amount(9), amount(10)},
                     .prompts = amount(11),
                     .unreadable = amount(12),
                     .skipped = amount(13),
                     .promoted = ab_text_or_none(row, 14),
                     .reason = ab_text_or_none(row, 15),
                     .exit_status = row.integer(16)});
  };
  constexpr std::string_view columns =
      "id, challenger, champion, judge, max_battles, promote, timestamp, status, wins, losses, ties,"
      " (SELECT max(number) FROM ab_prompts WHERE test = id), unreadable, skipped, promoted, reason, exit_status";
  ledger_.query(fmt::format("SELECT {} FROM ab_tests {}", columns, clauses), values, take);
  return tests;
}

AbTest AbLedger::test(std::int64_t id) {
  std::vector<AbTest> found = select("WHERE id = ?", {id});
  if (found.empty()) throw Error{Kind::not_found, "there is no A/B test {}", id};
  return std::move(found.front());
}

std::vector<AbTest> AbLedger::all() { return select("ORDER BY id DESC"); }
std::vector<AbTest> AbLedger::open() { return select("WHERE status IN ('queued', 'running') ORDER BY id"); }

std::vector<Opening> AbLedger::prompts(std::int64_t id) {
  std::vector<Opening> openings;
  ledger_.query("SELECT conversation FROM ab_prompts WHERE test = ? ORDER BY number", {id},
                [&](const SqlRow& row) { openings.push_back(read_opening(Field::parse("the ledger", row.text(0)))); });
  return openings;
}

void AbLedger::count(std::int64_t id, Outcome outcome) {
  constexpr std::string_view columns[] = {"wins", "losses", "ties"};
  ledger_.execute(fmt::format("UPDATE ab_tests SET {0} = {0} + 1 WHERE id = ?", columns[std::to_underlying(outcome)]),
                  {id});
}

void AbLedger::count_unreadable(std::int64_t id) {
  ledger_.execute("UPDATE ab_tests SET unreadable = unreadable + 1 WHERE id = ?", {id});
}

void AbLedger::count_skipped(std::int64_t id) {
  ledger_.execute("UPDATE ab_tests SET skipped = skipped + 1 WHERE id = ?", {id});
}

void AbLedger::set_status(std::int64_t id, std::string_view status) {
  ledger_.execute("UPDATE ab_tests SET status = ? WHERE id = ?", {status, id});
}

void AbLedger::set_reason(std::int64_t id, std::string_view reason, std::int64_t exit_status) {
  ledger_.execute("UPDATE ab_tests SET reason = ?, exit_status = ? WHERE id = ?", {reason, exit_status, id});
}

void AbLedger::set_promoted(std::int64_t id, std::string_view release) {
  ledger_.execute("UPDATE ab_tests SET promoted = ? WHERE id = ?", {release, id});
}

void AbLedger::set_champion(std::int64_t id, std::string_view release) {
  ledger_.execute("UPDATE ab_tests SET champion = ? WHERE id = ?", {release, id});
}

}  // namespace slipway

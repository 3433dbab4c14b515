#include "release/battle_log.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "arena/csv.h"
#include "base/error.h"
#include "base/quoting.h"
#include "base/random.h"
#include "release/ab_ledger.h"
#include "release/ledger.h"

namespace slipway {
namespace {

constexpr std::time_t unvoted_lifetime_s = 7L * 24 * 60 * 60;
constexpr std::int64_t exported_battles_at_once = 500;

Outcome for_challenger(const AbTest& test, std::string_view model_a, Outcome outcome) {
  return test.settings.challenger == model_a ? outcome : mirrored(outcome);
}

}  // namespace

std::string BattleLog::insert(const Battle& battle) {
  std::string id = random_hex(16);
  ledger_.execute(
      "INSERT INTO battles (id, time, model_a, model_b, conversation, reply_a, reply_b) VALUES (?, ?, ?, ?, ?, ?, ?)",
      {id, ledger_time(), battle.model_a, battle.model_b, dump_json(opening_json(battle.opening)), battle.reply_a,
       battle.reply_b});
  return id;
}

std::string BattleLog::open(const Battle& battle) {
  std::string id;
  ledger_.transaction([&] {
    ledger_.execute("DELETE FROM battles WHERE winner IS NULL AND time < ?",
                    {ledger_time(std::time(nullptr) - unvoted_lifetime_s)});
    id = insert(battle);
  });
  return id;
}

void BattleLog::add_to_sums(Voters voters, BattleSides sides, Outcome outcome) {
  if (sides.model_b < sides.model_a) {
    std::swap(sides.model_a, sides.model_b);
    outcome = mirrored(outcome);
  }
  ledger_.execute(
      "INSERT INTO battle_sums VALUES (?1, ?2, ?3, ?4 = 'model_a', ?4 = 'model_b', ?4 = 'tie') ON CONFLICT DO UPDATE"
      " SET wins = wins + excluded.wins, losses = losses + excluded.losses, ties = ties + excluded.ties",
      {std::int64_t{voters == Voters::judges ? 1 : 0}, sides.model_a, sides.model_b, outcome_name(outcome)});
}

std::optional<BattleSides> BattleLog::vote(const std::string& id, Outcome outcome,
                                           const std::optional<std::string>& voter) {
  std::optional<BattleSides> sides;
  ledger_.transaction([&] {
    ledger_.query(
        "UPDATE battles SET winner = ?, voter = nullif(?, '') WHERE id = ? AND winner IS NULL RETURNING model_a, "
        "model_b",
        {outcome_name(outcome), voter.value_or(""), id},
        [&](const SqlRow& row) { sides = BattleSides{row.text(0), row.text(1)}; });
    if (!sides) {
      if (ledger_.integer("SELECT 1 FROM battles WHERE id = ?", {id})) return;
      throw Error{Kind::not_found, "there is no battle '{}'; one without a vote is kept for a week", one_line(id, 80)};
    }
    add_to_sums(Voters::people, *sides, outcome);
    AbLedger tests{ledger_};
    for (const AbTest& test : tests.open()) {
      if (test.settings.judge || test.has_ended_battles()) continue;
      if (!test.involves(sides->model_a) || !test.involves(sides->model_b)) continue;
      tests.count(test.id, for_challenger(test, sides->model_a, outcome));
      ledger_.execute("UPDATE battles SET test = ? WHERE id = ?", {test.id, id});
    }
  });
  if (sides) standings_.by(Voters::people).add(sides->model_a, sides->model_b, outcome);
  return sides;
}

void BattleLog::add_judged(const Battle& battle, std::optional<Outcome> verdict, std::int64_t test) {
  const Outcome outcome = verdict.value_or(Outcome::tie);
  bool counts = false;
  ledger_.transaction([&] {
    AbLedger tests{ledger_};
    const AbTest running = tests.test(test);
    counts = running.is_open() && !running.has_ended_battles();
    if (!counts) return;
    ledger_.execute("UPDATE battles SET winner = ?, judge = ?, test = ? WHERE id = ?",
                    {outcome_name(outcome), *running.settings.judge, test, insert(battle)});
    add_to_sums(Voters::judges, {battle.model_a, battle.model_b}, outcome);
    tests.count(test, for_challenger(running, battle.model_a, outcome));
    if (!verdict) tests.count_unreadable(test);
  });
  if (counts) standings_.by(Voters::judges).add(battle.model_a, battle.model_b, outcome);
}

void BattleLog::export_csv(Voters voters, const std::function<void(std::string_view)>& send) {
  constexpr std::string_view columns = "model_a,model_b,winner,time,judge,voter,test,conversation,reply_a,reply_b";
  constexpr int column_count = 10;
  // Without the byte order mark, Excel takes UTF-8 for the system's code page.
  send(fmt::format("\uFEFF{}\r\n", columns));
  const std::string sql = fmt::format(
      "SELECT {} FROM battles WHERE number > ? AND number <= ? AND winner IS NOT NULL AND judge IS {} ORDER BY number",
      columns, voters == Voters::people ? "NULL" : "NOT NULL");
  const std::int64_t last = ledger_.integer("SELECT max(number) FROM battles").value_or(0);
  for (std::int64_t done = 0; done < last; done += exported_battles_at_once) {
    std::string text;
    ledger_.query(sql, {done, done + exported_battles_at_once}, [&](const SqlRow& row) {
      for (int column = 0; column < column_count; ++column) {
        if (!row.is_null(column)) text += csv_text_cell(row.text(column));
        text += column + 1 < column_count ? "," : "\r\n";
      }
    });
    if (!text.empty()) send(text);
  }
}

}  // namespace slipway

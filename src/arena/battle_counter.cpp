#include "arena/battle_counter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "arena/csv.h"
#include "arena/labels.h"
#include "base/error.h"
#include "base/quoting.h"

namespace slipway {
namespace {

constexpr std::size_t max_model_name_bytes = 1000;
constexpr std::size_t games_at_once = 1 << 15;
constexpr std::size_t shown_cell_bytes = 60;

std::string_view bare_name(std::string_view cell) { return without_formula_guard(without_padding(cell)); }

std::string_view cell_or_empty(std::span<const std::string_view> cells, std::size_t column) {
  return column < cells.size() ? cells[column] : std::string_view{};
}

/// The winner is a side, or one of the two models by its name.
Outcome written_outcome(std::string_view winner, std::string_view model_a, std::string_view model_b) {
  if (winner.size() == 7 && winner.starts_with("model_") && (winner[6] == 'a' || winner[6] == 'b')) {
    return static_cast<Outcome>(winner[6] - 'a');
  }
  if (winner == "tie" || winner == "tie (bothbad)") return Outcome::tie;
  const std::optional<Outcome> side = parse_outcome(winner);
  const std::string key = model_key(winner);
  if (key != model_key(model_a) && key != model_key(model_b)) {
    if (side) return *side;
    if (key.empty()) throw Error{Kind::bad_input, "has no winner; write {}, or delete the row", outcome_choices};
    throw Error{Kind::bad_input, "the winner is '{}'; write {}", one_line(winner, shown_cell_bytes), outcome_choices};
  }
  const Outcome named = key == model_key(model_a) ? Outcome::model_a : Outcome::model_b;
  if (side && side != named && key != "model_a" && key != "model_b") {
    throw Error{Kind::bad_input, "the winner '{}' could be a side or the model of that name; write {}",
                one_line(winner, shown_cell_bytes), outcome_choices};
  }
  return side.value_or(named);
}

Outcome marked_outcome(const BattleColumns& columns, std::span<const std::string_view> cells) {
  std::size_t unmarked = 0;
  std::optional<Outcome> marked;
  for (const Outcome outcome : {Outcome::model_a, Outcome::model_b, Outcome::tie}) {
    const std::string mark = model_key(cell_or_empty(cells, columns.marks.at(std::to_underlying(outcome))));
    if (mark == "1" || mark == "1.0" || mark == "true") marked = outcome;
    if (mark.empty() || mark == "0" || mark == "0.0" || mark == "false") ++unmarked;
  }
  if (!marked || unmarked != 2) {
    throw Error{Kind::bad_input, "one of winner_model_a, winner_model_b and winner_tie must be 1, and the others 0"};
  }
  return *marked;
}

bool is_no_battle(const BattleColumns& columns, std::span<const std::string_view> cells) {
  const std::string_view winner = cell_or_empty(cells, columns.winner.value_or(columns.marks[0]));
  if (winner.starts_with("model_") || winner.starts_with("tie")) return false;
  if (label_key(winner).starts_with("winner") && label_key(cell_or_empty(cells, columns.model_a)) == "modela") {
    return true;
  }
  return std::ranges::all_of(cells, [](std::string_view cell) { return without_padding(cell).empty(); });
}

}  // namespace

std::string model_key(std::string_view cell) { return case_folded(bare_name(cell)); }

std::optional<BattleColumns> BattleColumns::find(std::span<const std::string> keys) {
  const std::optional<std::size_t> side_a = only_column(keys, "modela");
  const std::optional<std::size_t> side_b = only_column(keys, "modelb");
  if (!side_a || !side_b) return std::nullopt;
  BattleColumns columns{*side_a, *side_b, only_column(keys, "winner")};
  if (columns.winner) return columns;
  std::size_t next = 0;
  for (const std::string_view key : {"winnermodela", "winnermodelb", "winnertie"}) {
    const std::optional<std::size_t> mark = only_column(keys, key);
    if (!mark) return std::nullopt;
    columns.marks.at(next++) = *mark;
  }
  return columns;
}

void BattleCounter::add(const BattleColumns& columns, std::span<const std::string_view> cells) {
  if (is_no_battle(columns, cells)) return;
  const std::string_view name_a = cell_or_empty(cells, columns.model_a);
  const std::string_view name_b = cell_or_empty(cells, columns.model_b);
  const std::size_t model_a = model_named(name_a, "model_a");
  const std::size_t model_b = model_named(name_b, "model_b");
  const Outcome outcome = columns.winner ? written_outcome(cell_or_empty(cells, *columns.winner), name_a, name_b)
                                         : marked_outcome(columns, cells);
  if (model_a == model_b) {
    ++against_itself_;
    return;
  }
  waiting_.push_back({static_cast<std::uint16_t>(model_a), static_cast<std::uint16_t>(model_b), outcome});
  if (waiting_.size() == games_at_once) {
    tallying_ = std::async(std::launch::async, [&tally = idle_tally(), games = waiting_] { tally.add(games); });
    waiting_.clear();
  }
}

Tally& BattleCounter::idle_tally() {
  if (tallying_.valid()) tallying_.get();
  return tally_;
}

std::size_t BattleCounter::model_named(std::string_view cell, std::string_view column) {
  const std::size_t number = cells_.number_of(cell);
  if (number == spellings_.size()) {
    const std::string key = model_key(cell);
    if (key.empty()) throw Error{Kind::bad_input, "has no {}; fill it in, or delete the row", column};
    if (key.size() > max_model_name_bytes) {
      throw Error{Kind::bad_input, "{} is '{}', too long for a name", column, one_line(cell, shown_cell_bytes)};
    }
    spellings_.push_back({idle_tally().enter(key)});
  }
  ++spellings_[number].uses;
  return spellings_[number].model;
}

CountedBattles BattleCounter::finish() && {
  idle_tally().add(waiting_);
  std::vector<std::map<std::string_view, std::uint64_t>> uses(tally_.models());
  for (std::size_t i = 0; i < spellings_.size(); ++i) {
    uses[spellings_[i].model][bare_name(cells_.text(i))] += spellings_[i].uses;
  }
  std::vector<std::string> merged;
  std::vector<std::string> alike;
  std::map<std::string, std::string_view> by_letters;
  for (std::size_t model = 0; model < uses.size(); ++model) {
    const auto usual = std::ranges::max_element(uses[model], {}, [](const auto& entry) { return entry.second; });
    tally_.rename(model, std::string{usual->first});
    if (uses[model].size() > 1) merged.push_back(one_line(usual->first));
    const auto [similar, is_new] = by_letters.emplace(label_key(usual->first), usual->first);
    if (!is_new) alike.push_back(fmt::format("'{}' and '{}'", one_line(similar->second), one_line(usual->first)));
  }
  CountedBattles counted{std::move(tally_), {}};
  if (!merged.empty()) {
    counted.notes.push_back(fmt::format(
        "Spellings that differ only in letter case or Unicode form count as one model: {}.", format_list(merged)));
  }
  if (!alike.empty()) {
    counted.notes.push_back(
        fmt::format("Names that differ only in punctuation are rated apart: {}.", format_list(alike)));
  }
  if (against_itself_ > 0) {
    counted.notes.push_back(
        fmt::format("Battles of a model against itself are left out: {}.", format_count(against_itself_)));
  }
  return counted;
}

}  // namespace slipway

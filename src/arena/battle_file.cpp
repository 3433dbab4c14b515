#include "arena/battle_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>
#include <utility>

#include "arena/csv.h"
#include "arena/json_records.h"
#include "arena/labels.h"
#include "base/error_context.h"
#include "base/interrupt.h"
#include "base/json_text.h"
#include "base/quoting.h"
#include "base/user_text.h"

namespace slipway {
namespace {

/// Empty for what no column of a battle can hold.
std::string json_cell(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() || value.is_boolean() ? dump_json(value) : "";
}

void count_cells(BattleCounter& counter, const BattleColumns& columns, const std::vector<std::string>& cells) {
  counter.add(columns, std::vector<std::string_view>{cells.begin(), cells.end()});
}

/// As pandas writes a table by default: each member is a whole column.
void count_json_columns(BattleCounter& counter, const BattleColumns& columns, const Json& table) {
  const Json& sides = *std::next(table.begin(), static_cast<std::ptrdiff_t>(columns.model_a));
  std::vector<Json::const_iterator> cursors;
  for (const auto& [name, column] : table.items()) {
    if (column.type() != sides.type() || column.size() != sides.size()) {
      throw Error{Kind::bad_input, "'{}' is not a column as long as model_a", one_line(name)};
    }
    cursors.push_back(column.begin());
  }
  std::size_t row = 0;
  for (auto side = sides.begin(); side != sides.end(); ++side) {
    within(fmt::format("row {}", ++row), [&] {
      std::vector<std::string> cells;
      for (Json::const_iterator& cursor : cursors) {
        if (sides.is_object() && cursor.key() != side.key()) {
          throw Error{Kind::bad_input, "the columns list their rows in different orders; save a list of objects"};
        }
        cells.push_back(json_cell(*cursor++));
      }
      count_cells(counter, columns, cells);
    });
  }
}

/// A battle, a table by columns, or an object around a list of battles.
void count_json(BattleCounter& counter, const Json& record, bool may_wrap) {
  if (!record.is_object()) throw Error{Kind::bad_input, "is not an object with model_a, model_b and winner"};
  std::vector<std::string> keys;
  std::vector<std::string> cells;
  const Json* wrapped = nullptr;
  for (const auto& [name, value] : record.items()) {
    keys.push_back(label_key(name));
    cells.push_back(json_cell(value));
    const bool wraps = keys.back() == "battles" || keys.back() == "data" || record.size() == 1;
    if (may_wrap && wraps && value.is_array()) wrapped = &value;
  }
  if (const std::optional<BattleColumns> columns = BattleColumns::find(keys)) {
    if (std::next(record.begin(), static_cast<std::ptrdiff_t>(columns->model_a))->is_structured()) {
      count_json_columns(counter, *columns, record);
    } else {
      count_cells(counter, *columns, cells);
    }
  } else if (wrapped != nullptr) {
    std::size_t number = 0;
    for (const Json& item : *wrapped)
      within(fmt::format("item {}", ++number), [&] { count_json(counter, item, false); });
  } else {
    std::vector<std::string> names;
    for (const auto& member : record.items()) names.push_back(one_line(member.key(), 40));
    throw Error{Kind::bad_input, "a battle needs model_a, model_b and winner, but this has {}",
                names.empty() ? "nothing" : format_list(names)};
  }
}

bool opens_json(std::string_view text) {
  const std::string_view first = next_json_token(text);
  const std::string_view second = next_json_token(text);
  return (first == "{" && (second.starts_with('"') || second == "}")) ||
         (first == "[" && (second == "{" || second == "[" || second == "]"));
}

/// Takes a file's text in pieces. The first one shows its format.
class BattleText {
 public:
  void push(std::string_view piece) {
    if (!csv_ && !json_) {
      if (without_padding(piece).empty()) return;
      if (opens_json(piece)) {
        json_.emplace([this](const Json& record) { count_json(counter_, record, true); });
      } else {
        piece.remove_prefix(start_csv(piece));
      }
    }
    csv_ ? csv_->push(piece) : json_->push(piece);
  }

  CountedBattles finish() {
    if (csv_) csv_->finish();
    if (json_) json_->finish();
    return std::move(counter_).finish();
  }

 private:
  /// Returns where the header is.
  std::size_t start_csv(std::string_view text) {
    const std::optional<CsvHeader> header =
        find_csv_header(text, [](const CsvHeader& row) { return BattleColumns::find(row.keys).has_value(); });
    if (!header) {
      const std::string_view content = without_padding(text);
      throw Error{Kind::bad_input, "has no header with the columns model_a, model_b and winner; it starts with '{}'",
                  one_line(content.substr(0, content.find_first_of("\r\n")), 100)};
    }
    csv_.emplace(*header, [this, columns = *BattleColumns::find(header->keys)](
                              std::span<const std::string_view> cells) { counter_.add(columns, cells); });
    return header->offset;
  }

  BattleCounter counter_;
  std::optional<CsvReader> csv_;
  std::optional<JsonRecordReader> json_;
};

}  // namespace

CountedBattles read_battles(const ByteSource& file) {
  const std::string origin = file.name();
  BattleText text;
  read_user_text(file, origin, [&](std::string_view piece) {
    throw_if_interrupted();
    within(origin, [&] { text.push(piece); });
  });
  CountedBattles counted = within(origin, [&] { return text.finish(); });
  if (counted.tally.battles() == 0) throw Error{Kind::bad_input, "{}: has no battle between two models", origin};
  return counted;
}

}  // namespace slipway

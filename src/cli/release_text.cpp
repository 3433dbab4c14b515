#include "cli/release_text.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>

#include "base/format.h"
#include "base/quoting.h"

namespace slipway {
namespace {

using CellRows = std::vector<std::vector<std::string>>;

constexpr std::size_t max_cell_bytes = 1000;

std::size_t cell_width(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

/// Null unless `object` has it.
Json member_of(const Json& object, const char* key) { return object.contains(key) ? object.at(key) : Json{}; }

/// "-" for what is not known.
std::string record_cell(const Json& object, const char* key) {
  const Json value = member_of(object, key);
  if (value.is_null()) return "-";
  if (value.is_number_integer()) return format_count(value.get<std::uint64_t>());
  return one_line(value.is_string() ? value.get<std::string>() : dump_json(value), max_cell_bytes);
}

std::string names_cell(const Json& record) {
  const auto names = record.at("names").get<std::vector<std::string>>();
  return names.empty() ? "-" : one_line(fmt::to_string(fmt::join(names, ", ")));
}

/// The cell by people's votes, or if only judges have voted, by theirs and marked so.
std::string voted_cell(const Json& record, const std::function<std::string(const Json&)>& cell) {
  const Json& judged = record.at("judged");
  return record.at("num_battles") == 0 && judged.at("num_battles") != 0 ? cell(judged) + " by judges" : cell(record);
}

std::string battles_cell(const Json& standing) { return record_cell(standing, "num_battles"); }

std::string rating_cell(const Json& record) {
  const auto figure = [&](const char* key) { return record.at(key).get<double>(); };
  if (member_of(record, "celo_rating").is_null()) return "-";
  return fmt::format("{:.0f} ({:.0f} to {:.0f})", figure("celo_rating"), figure("celo_low"), figure("celo_high"));
}

std::string safety_cell(const Json& record) {
  if (record.at("family_friendly_score").is_null()) return "-";
  return fmt::format("{:.3f} (s.e. {:.3f})", record.at("family_friendly_score").get<double>(),
                     record.at("family_friendly_standard_error").get<double>());
}

CellRows fact_rows(const Json& record) {
  CellRows rows;
  const auto add = [&](const std::string& label, const std::string& cell) {
    if (cell != "-") rows.push_back({label, cell});
  };
  for (const char* key : {"error", "url", "model_name", "model_group", "developer_uid", "timestamp", "model_repo",
                          "step", "lora", "model_architecture", "model_num_parameters", "target", "artifact", "engine",
                          "replicas", "reward_model", "generation_params", "formatter"}) {
    add(key, record_cell(record, key));
  }
  if (const Json kl = member_of(member_of(record, "verification"), "mean_kl"); kl.is_number()) {
    add("mean_kl", fmt::format("{:.3g}", kl.get<double>()));
  }
  add("num_battles", voted_cell(record, battles_cell));
  add("num_wins", voted_cell(record, [](const Json& standing) { return record_cell(standing, "num_wins"); }));
  add("celo_rating", voted_cell(record, rating_cell));
  add("family_friendly_score", safety_cell(record));
  add("not scored", record_cell(member_of(record, "safety"), "reason"));
  for (const auto& [name, variant] : record.at("variants").items()) {
    add("variant " + name, fmt::format("{}, {}", record_cell(variant, "target"), record_cell(variant, "status")));
  }
  return rows;
}

CellRows stage_rows(const Json& record) {
  CellRows rows{{"STAGE", "STATUS", "SECONDS"}};
  for (const char* list : {"stages", "background_stages"}) {
    for (const Json& each : member_of(record, list)) {
      const Json& seconds = each.at("seconds");
      rows.push_back({record_cell(each, "name"),
                      record_cell(each, "status") + (member_of(each, "reused") == true ? " (reused)" : ""),
                      seconds.is_null() ? "-" : fmt::format("{:.1f}", seconds.get<double>())});
    }
  }
  return rows;
}

}  // namespace

std::string align_cells(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], cell_width(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += row[i];
      if (i + 1 < row.size()) text.append(widths[i] - cell_width(row[i]) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

std::string release_standing(const Json& record) {
  return fmt::format("{} is {}{}\n", record_cell(record, "submission_id"), record_cell(record, "status"),
                     record.at("names").empty() ? "" : fmt::format(", and has the name {}", names_cell(record)));
}

std::string release_table(const Json& records) {
  CellRows rows{{"ID", "NAME", "STATUS", "TARGET", "REPLICAS", "RATING", "BATTLES", "FAMILY-FRIENDLY", "SUBMITTED"}};
  for (const Json& record : records) {
    rows.push_back({record_cell(record, "submission_id"), names_cell(record), record_cell(record, "status"),
                    record_cell(record, "target"), record_cell(record, "replicas"), voted_cell(record, rating_cell),
                    voted_cell(record, battles_cell), safety_cell(record), record_cell(record, "timestamp")});
  }
  return align_cells(rows);
}

std::string release_details(const Json& record) {
  CellRows history{{"TIME", "STATUS", "CAUSE"}};
  for (const Json& change : member_of(record, "history")) {
    history.push_back({record_cell(change, "time"), record_cell(change, "status"), record_cell(change, "cause")});
  }
  return fmt::format("{}\n{}\n{}\n{}", release_standing(record), align_cells(fact_rows(record)),
                     align_cells(stage_rows(record)), align_cells(history));
}

std::string release_curl_line(const Json& record, bool needs_key) {
  const bool chats = record.at("chats") == true;
  const bool has_name = std::ranges::contains(record.at("names"), record.at("model_name"));
  Json request{{"model", record.at(has_name ? "model_name" : "submission_id")}};
  if (chats) {
    request["messages"].push_back({{"role", "user"}, {"content", "What is the capital of France?"}});
  } else {
    request["prompt"] = "Once upon a time";
  }
  request["max_tokens"] = std::clamp<std::size_t>(record.at("context_length").get<std::size_t>() / 4, 1, 64);
  return fmt::format(
      "curl {} -H 'Content-Type: application/json'{} -d {}\n",
      shell_quoted(record.at("url").get<std::string>() + (chats ? "/v1/chat/completions" : "/v1/completions")),
      needs_key ? R"( -H "Authorization: Bearer $SLIPWAY_API_KEY")" : "", shell_quoted(dump_json(request)));
}

}  // namespace slipway

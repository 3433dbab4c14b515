#include "arena/prompts.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "arena/csv.h"
#include "arena/labels.h"
#include "base/byte_source.h"
#include "base/error_context.h"
#include "base/json_text.h"
#include "base/user_text.h"

namespace slipway {
namespace {

constexpr std::string_view openings_asset =
#include "arena/assets/openings.jsonl.inc"
    ;

constexpr std::uint64_t max_prompts_file_bytes = 64'000'000;

Opening opening_from(Json value) {
  // A Field's root is an object, which also gives the errors a name for the place.
  if (!value.is_object()) value = Json{{value.is_array() ? "messages" : "prompt", std::move(value)}};
  return read_opening(Field{"", std::make_shared<const Json>(std::move(value))});
}

std::vector<Opening> openings_by_line(std::string_view text, bool is_json) {
  std::vector<Opening> openings;
  std::size_t number = 0;
  for (const auto part : std::views::split(text, '\n')) {
    const std::string place = fmt::format("line {}", ++number);
    const std::string_view line = without_padding(std::string_view{part});
    if (line.empty()) continue;
    Json value = is_json ? parse_python_json(line, place) : Json(line);
    openings.push_back(within(place, [&] { return opening_from(std::move(value)); }));
  }
  return openings;
}

std::vector<Opening> openings_in_json(std::string_view text) {
  Json document = parse_python_json(text, "the content");
  for (const char* wrapper : {"prompts", "data"}) {
    if (document.is_object() && document.contains(wrapper)) document = Json(std::move(document[wrapper]));
  }
  const bool is_one = !document.is_array() || (!document.empty() && document.front().contains("role"));
  if (is_one) return {opening_from(std::move(document))};
  std::vector<Opening> openings;
  for (Json& item : document) {
    const std::string place = fmt::format("item {}", openings.size() + 1);
    openings.push_back(within(place, [&] { return opening_from(std::move(item)); }));
  }
  return openings;
}

bool starts_like_json(std::string_view text) {
  const std::string_view first = next_json_token(text);
  const std::string_view second = next_json_token(text);
  return (first == "{" || first == "[") && (second.starts_with('"') || second == "{" || second == "[");
}

std::vector<Opening> openings_in_csv(std::string_view text) {
  const std::optional<CsvHeader> header =
      find_csv_header(text, [](const CsvHeader& row) { return std::ranges::any_of(row.keys, names_conversation); });
  if (!header) {
    throw Error{Kind::bad_input,
                "has no column named prompt; add that header, or save it as .txt with a prompt a line"};
  }
  for (const std::string& key : header->keys) {
    if (names_conversation(key)) only_column(header->keys, key);
  }
  std::vector<Opening> openings;
  CsvReader reader{*header, [&](std::span<const std::string_view> cells) {
                     Json row = Json::object();
                     for (std::size_t i = 0; i < cells.size(); ++i) {
                       const std::string_view cell = without_formula_guard(without_padding(cells[i]));
                       if (cell.empty()) continue;
                       row[header->keys[i]] =
                           starts_like_json(cell) && Json::accept(cell) ? parse_json(cell, "a cell") : Json(cell);
                     }
                     const bool repeats_header = std::ranges::equal(cells, header->keys, {}, label_key);
                     if (!row.empty() && !repeats_header) openings.push_back(opening_from(std::move(row)));
                   }};
  reader.push(text.substr(header->offset));
  reader.finish();
  return openings;
}

/// Whether the first line is a whole JSON value, and more lines follow.
bool is_json_lines(std::string_view text) {
  const std::size_t end = text.find('\n');
  return end != std::string_view::npos && Json::accept(text.substr(0, end));
}

/// A list that was copied from a chat or a Markdown page may stand between "```json" and "```". Lines keep their
/// numbers.
std::string without_code_fence(std::string text) {
  const std::string_view content = without_padding(text);
  const std::size_t first_end = content.find('\n');
  if (!content.starts_with("```") || !content.ends_with("\n```") || content.find('`', 3) < first_end) return text;
  const auto start = static_cast<std::size_t>(content.data() - text.data());
  return text.erase(start + content.size() - 3).erase(start, first_end);
}

std::vector<Opening> parse_prompts(std::string_view text, std::string_view extension) {
  const std::string_view content = without_padding(text);
  if (content.empty()) return {};
  if (extension == ".csv" || extension == ".tsv") return openings_in_csv(text);
  if ((extension == ".jsonl" || extension == ".ndjson") && !Json::accept(content)) return openings_by_line(text, true);
  if (!extension.contains("json") && !starts_like_json(content)) return openings_by_line(text, false);
  return is_json_lines(content) ? openings_by_line(text, true) : openings_in_json(text);
}

}  // namespace

std::vector<Opening> read_prompts_file(const std::filesystem::path& path) {
  const std::string text =
      without_code_fence(with_line_feeds(user_text(read_all(*open_file(path), max_prompts_file_bytes), path.native())));
  std::vector<Opening> openings =
      within(path.native(), [&] { return parse_prompts(text, case_folded(path.extension().native())); });
  if (openings.empty()) throw Error{Kind::bad_input, "{}: has no prompts; write one on each line", path};
  return openings;
}

const std::vector<Opening>& built_in_prompts() {
  static const std::vector<Opening> openings = openings_by_line(openings_asset, true);
  return openings;
}

}  // namespace slipway

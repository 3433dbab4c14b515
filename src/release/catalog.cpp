#include "release/catalog.h"

#include <nlohmann/json.hpp>

#include <cctype>
#include <charconv>
#include <ranges>

#include "base/error.h"
#include "base/field.h"
#include "base/quoting.h"
#include "release/artifacts.h"
#include "release/ledger.h"
#include "release/names.h"
#include "release/record_fields.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

constexpr std::size_t longest_slug_bytes = 100;
constexpr std::size_t longest_log_line_bytes = 4000;
constexpr std::int64_t kept_log_lines = 10'000;
constexpr std::int64_t log_lines_at_once = 1000;

Error no_such_release(std::string_view id) {
  return Error{Kind::not_found, "there is no release {}; `slipway list` shows those that exist",
               json_quoted(one_line(id))};
}

}  // namespace

std::optional<ReleaseId> ReleaseId::parse(std::string_view text) {
  const std::size_t mark = text.rfind("-v");
  if (mark == std::string_view::npos) return std::nullopt;
  std::int32_t version = 0;
  std::from_chars(text.data() + mark + 2, text.data() + text.size(), version);
  const ReleaseId id{std::string{text.substr(0, mark)}, version};
  return mark > 0 && version > 0 && id.text() == text ? std::optional{id} : std::nullopt;
}

std::string ReleaseId::text() const { return fmt::format("{}-v{}", slug, version); }

std::string release_slug(std::string_view name) {
  std::string slug;
  for (const char letter : name.substr(0, longest_slug_bytes)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || (letter == '.' && !slug.empty())) {
      slug += letter;
    } else if (!slug.empty() && !slug.ends_with('-')) {
      slug += '-';
    }
  }
  if (slug.ends_with('-')) slug.pop_back();
  return slug.empty() ? "model" : slug;
}

void Catalog::add(const ReleaseId& id, const Submission& submission, const SourceFolders& folders,
                  std::string_view status, std::string_view cause, std::string_view timestamp) {
  const std::string key = id.text();
  const Json folder_list = or_null(folders);
  ledger_.transaction([&] {
    ledger_.execute(
        "INSERT INTO releases VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 'null'), ?)",
        {key, submission.name, id.slug, id.version, status, timestamp, dump_json(submission_json(submission)),
         dump_json(folder_list), dump_json(first_facts(submission))});
    set_status(key, status, cause);
    add_stages(ledger_, key, submission);
    add_artifacts(ledger_, key, submission);
  });
}

std::int64_t Catalog::latest_version(std::string_view slug) {
  return ledger_.integer("SELECT max(version) FROM releases WHERE slug = ?", {slug}).value_or(0);
}

bool Catalog::has(const std::string& id) {
  return ledger_.integer("SELECT 1 FROM releases WHERE id = ?", {id}).has_value();
}

std::vector<std::string> Catalog::ids() {
  std::vector<std::string> found;
  ledger_.query("SELECT id FROM releases ORDER BY rowid", {}, [&](const SqlRow& row) { found.push_back(row.text(0)); });
  return found;
}

std::string Catalog::resolve(const std::string& id_or_name) {
  if (has(id_or_name)) return id_or_name;
  if (auto pointed = Names{ledger_}.target(id_or_name)) return *std::move(pointed);
  auto latest = ledger_.text("SELECT id FROM releases WHERE name = ? ORDER BY version DESC LIMIT 1", {id_or_name});
  if (!latest) throw no_such_release(id_or_name);
  return *std::move(latest);
}

std::string Catalog::column(const std::string& id, std::string_view name) {
  auto value = ledger_.text(fmt::format("SELECT {} FROM releases WHERE id = ?", name), {id});
  if (!value) throw no_such_release(id);
  return *std::move(value);
}

std::string Catalog::name(const std::string& id) { return column(id, "name"); }

Submission Catalog::submission(const std::string& id) {
  return read_submission(parse_json(column(id, "submission"), id), id);
}

SourceFolders Catalog::source_folders(const std::string& id) {
  const Json folders = parse_json(column(id, "coalesce(source_folders, 'null')"), id);
  if (folders.is_null()) return std::nullopt;
  return folders.get<std::vector<std::filesystem::path>>();
}

std::string Catalog::status(const std::string& id) { return column(id, "status"); }

void Catalog::set_status(const std::string& id, std::string_view status, std::string_view cause) {
  ledger_.transaction([&] {
    ledger_.execute("UPDATE releases SET status = ? WHERE id = ?", {status, id});
    ledger_.execute("INSERT INTO status_changes VALUES (?, ?, ?, ?)", {id, ledger_time(), status, cause});
  });
}

Json Catalog::history(const std::string& id) {
  Json changes = Json::array();
  ledger_.query("SELECT time, status, cause FROM status_changes WHERE release = ? ORDER BY rowid", {id},
                [&](const SqlRow& row) {
                  changes.push_back({{"time", row.text(0)}, {"status", row.text(1)}, {"cause", row.text(2)}});
                });
  return changes;
}

Json Catalog::facts(const std::string& id) { return parse_json(column(id, "facts"), id); }

void Catalog::note(const std::string& id, const Json& changes) {
  ledger_.transaction([&] {
    Json known = facts(id);
    known.update(changes);
    ledger_.execute("UPDATE releases SET facts = ? WHERE id = ?", {dump_json(known), id});
  });
}

void Catalog::log(const std::string& id, std::string_view line) {
  ledger_.transaction([&] {
    std::int64_t last = ledger_.integer("SELECT max(number) FROM log_lines WHERE release = ?", {id}).value_or(0);
    ledger_.execute("INSERT INTO log_lines VALUES (?, ?, ?, ?)",
                    {id, ++last, ledger_time(), one_line(line, longest_log_line_bytes)});
    ledger_.execute("DELETE FROM log_lines WHERE release = ? AND number <= ?", {id, last - kept_log_lines});
  });
}

Json Catalog::log_after(const std::string& id_or_name, std::int64_t cursor) {
  const std::string id = resolve(id_or_name);
  const std::string status_before = status(id);
  Json lines = Json::array();
  ledger_.query("SELECT number, time, text FROM log_lines WHERE release = ? AND number > ? ORDER BY number LIMIT ?",
                {id, cursor, log_lines_at_once}, [&](const SqlRow& row) {
                  cursor = row.integer(0);
                  lines.push_back({{"cursor", cursor}, {"time", row.text(1)}, {"text", row.text(2)}});
                });
  return {{"lines", std::move(lines)}, {"cursor", cursor}, {"status", status_before}};
}

Json Catalog::record(const std::string& id_or_name) {
  const std::string id = resolve(id_or_name);
  // The status comes first, so that all that led to it is in what is read afterwards.
  Json record{{"submission_id", id},
              {"model_name", name(id)},
              {"version", ReleaseId::parse(id)->version},
              {"status", status(id)},
              {"timestamp", column(id, "timestamp")}};
  record.update(facts(id));
  add_ledger_fields(ledger_, id, record);
  return record;
}

std::vector<Json> Catalog::records() {
  std::vector<Json> found;
  for (const std::string& id : ids() | std::views::reverse) found.push_back(record(id));
  return found;
}

}  // namespace slipway

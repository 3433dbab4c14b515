#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/format.h"
#include "base/quoting.h"
#include "jobs/diff.h"

namespace slipway {
namespace {

constexpr std::size_t max_rows = 30;
constexpr std::size_t max_name_width = 60;
constexpr std::size_t max_named_entries = 5;

Json config_json(const ConfigChange& change) {
  Json json = {{"key", change.key}, {"status", format_as(change.status)}, {"noise", change.noise}};
  if (change.a) json["a"] = *change.a;
  if (change.b) json["b"] = *change.b;
  if (!change.summary.empty()) json["summary"] = change.summary;
  for (const ConfigChange& entry : change.entries) json["entries"].push_back(config_json(entry));
  return json;
}

/// A figure that is not finite is written as null.
Json tensor_json(const TensorChange& change) {
  const auto figure = [&](auto member) { return change.values ? Json(*change.values.*member) : Json{}; };
  const auto side = [](const TensorChange::Side& stored) {
    return Json{{"dtype", format_as(stored.dtype)}, {"shape", stored.shape}};
  };
  return {{"name", change.name},
          {"status", format_as(change.status)},
          {"max_abs_diff", figure(&TensorComparison::max_abs_diff)},
          {"relative_rms_error", figure(&TensorComparison::relative_rms_error)},
          {"differing_values", figure(&TensorComparison::differing_values)},
          {"differing_nonfinite", figure(&TensorComparison::differing_nonfinite)},
          {"a", or_null(change.a.transform(side))},
          {"b", or_null(change.b.transform(side))}};
}

struct Row {
  Change status;
  std::string name;
  std::string detail;
};

Row file_row(const FileChange& change) {
  std::string sizes = change.size_a.transform(format_bytes).value_or("");
  const std::string after = change.size_b.transform(format_bytes).value_or("");
  if (!after.empty() && after != sizes) sizes += sizes.empty() ? after : " -> " + after;
  return {change.status, printable_name(change.path), sizes};
}

Row config_row(const ConfigChange& change) {
  std::string detail = change.summary;
  if (change.a) detail += brief_value(*change.a);
  if (change.b) detail += (change.a ? " -> " : "") + brief_value(*change.b);
  if (change.noise) detail += " (noise)";
  if (!change.entries.empty() && change.entries.size() <= max_named_entries) {
    std::vector<std::string> keys;
    keys.reserve(change.entries.size());
    for (const ConfigChange& entry : change.entries) keys.push_back(printable_name(entry.key));
    detail += fmt::format(" (at {})", format_list(keys));
  }
  return {change.status, printable_name(change.key), detail};
}

std::string describe_values(const TensorComparison& values) {
  if (values.equal()) return "the same values";
  std::string count = format_counted(values.differing_values, "value");
  if (values.differing_nonfinite > 0) {
    return fmt::format("{}, {} of them NaN or infinite", count, format_count(values.differing_nonfinite));
  }
  if (std::isnan(values.max_abs_diff)) return count;
  return fmt::format("{}, largest difference {:.3g}, relative error {:.3g}", count, values.max_abs_diff,
                     values.relative_rms_error);
}

Row tensor_row(const TensorChange& change) {
  const auto side = [](const TensorChange::Side& stored) {
    return fmt::format("{} {}", stored.dtype, format_shape(stored.shape));
  };
  std::string detail;
  if (change.status == Change::dtype) detail = fmt::format("{} -> {}, ", change.a->dtype, change.b->dtype);
  if (change.values) {
    detail += describe_values(*change.values);
  } else {
    detail = change.a && change.b ? side(*change.a) + " -> " + side(*change.b) : side(change.a ? *change.a : *change.b);
  }
  return {change.status, printable_name(change.name), detail};
}

/// Those that could not be measured, and then the largest relative errors.
std::vector<TensorChange> gravest_first(std::vector<TensorChange> changes) {
  std::ranges::stable_sort(changes, std::greater{}, [](const TensorChange& change) {
    const bool measured = change.values && !std::isnan(change.values->relative_rms_error);
    return measured ? change.values->relative_rms_error : std::numeric_limits<double>::infinity();
  });
  return changes;
}

template <typename Item>
std::string section(std::string_view title, const std::vector<Item>& changes, Row (*row_of)(const Item&)) {
  if (changes.empty()) return {};
  std::vector<Row> rows;
  std::size_t width = 0;
  for (const Item& change : std::span{changes}.first(std::min(changes.size(), max_rows))) {
    width = std::max(width, std::min(rows.emplace_back(row_of(change)).name.size(), max_name_width));
  }
  std::string text = fmt::format("{} ({})\n", title, format_count(changes.size()));
  for (const Row& row : rows) text += fmt::format("  {:<7}  {:<{}}  {}\n", row.status, row.name, width, row.detail);
  if (changes.size() > max_rows) text += fmt::format("  and {} more, which --json lists\n", changes.size() - max_rows);
  return text + '\n';
}

std::string verdict(const ModelDiff& diff) {
  if (diff.identical()) {
    return diff.files.empty() ? "Identical." : "Identical tensors and config, though the files differ.";
  }
  const auto state = [](bool compared, bool same) {
    if (!compared) return "not compared";
    return same ? "the same" : "different";
  };
  return fmt::format("Not identical. Config: {}. Tensors: {}.",
                     state(diff.config_compared, std::ranges::all_of(diff.config, &ConfigChange::noise)),
                     state(diff.tensors_compared, diff.tensors.empty()));
}

}  // namespace

Json diff_json(const ModelDiff& diff) {
  Json json = {{"identical", diff.identical()},
               {"config_compared", diff.config_compared},
               {"tensors_compared", diff.tensors_compared},
               {"files", Json::array()},
               {"config", Json::array()},
               {"tensors", Json::array()},
               {"notes", diff.notes}};
  for (const FileChange& change : diff.files) {
    json["files"].push_back({{"path", change.path},
                             {"status", format_as(change.status)},
                             {"size_a", or_null(change.size_a)},
                             {"size_b", or_null(change.size_b)}});
  }
  for (const ConfigChange& change : diff.config) json["config"].push_back(config_json(change));
  for (const TensorChange& change : diff.tensors) json["tensors"].push_back(tensor_json(change));
  return json;
}

std::string tabulate(const ModelDiff& diff) {
  std::string text = section("Files", diff.files, file_row) + section("Config", diff.config, config_row) +
                     section("Tensors", gravest_first(diff.tensors), tensor_row);
  for (const std::string& note : diff.notes) text += note + '\n';
  return text + verdict(diff) + '\n';
}

}  // namespace slipway

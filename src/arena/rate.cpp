#include "arena/rate.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "arena/battle_file.h"
#include "arena/labels.h"
#include "base/error.h"
#include "base/quoting.h"

namespace slipway {
namespace {

std::optional<std::size_t> rated_model_named(const Tally& tally, std::string_view name) {
  for (std::size_t model = 0; model < tally.models(); ++model) {
    if (model_key(tally.name(model)) == model_key(name) && tally.results(model).battles() > 0) return model;
  }
  return std::nullopt;
}

Anchor read_anchor(const Tally& tally, std::string_view text) {
  // A name may have an equals sign of its own, as in "lr=1e-5".
  if (const std::optional<std::size_t> model = rated_model_named(tally, text)) return {*model};
  const std::string_view name = text.substr(0, text.rfind('='));
  const std::optional<std::size_t> model = rated_model_named(tally, name);
  if (!model) {
    std::vector<std::string> names;
    names.reserve(tally.models());
    for (std::size_t i = 0; i < tally.models(); ++i) names.push_back(one_line(tally.name(i)));
    throw Error{Kind::bad_input, "--anchor: '{}' is in no battle; the models are {}", one_line(name),
                format_list(names)};
  }
  const std::string_view number = without_padding(text.substr(name.size() + 1));
  Anchor anchor{*model};
  const auto [end, failure] = std::from_chars(number.data(), number.data() + number.size(), anchor.rating);
  if (failure != std::errc{} || end != number.data() + number.size() || !std::isfinite(anchor.rating)) {
    throw Error{Kind::bad_input, "--anchor: '{}' is not a rating; write it like {}=1000", one_line(number),
                one_line(name)};
  }
  return anchor;
}

}  // namespace

RateReport rate_file(const std::filesystem::path& path, const std::optional<std::string>& anchor) {
  auto [tally, notes] = read_battles(*open_file(path));
  RateReport report{.battles = tally.battles(), .warnings = std::move(notes)};
  std::optional<Anchor> fixed;
  if (anchor) {
    fixed = read_anchor(tally, *anchor);
    report.anchor = tally.name(fixed->model);
  }
  const Ratings ratings{tally};
  for (std::size_t model = 0; model < tally.models(); ++model) {
    if (tally.results(model).battles() == 0) continue;
    report.models.push_back({tally.name(model), ratings.rating(model, fixed), tally.results(model)});
  }
  std::ranges::sort(report.models, {}, [](const RatedModel& model) {
    return std::tuple{model.rating.group, -shown_rating(model.rating.value), std::string_view{model.name}};
  });
  report.groups = report.models.back().rating.group + 1;
  if (report.groups > 1) report.warnings.push_back(unlinked_groups_warning(report.groups));
  return report;
}

Json rate_json(const RateReport& report) {
  Json models = Json::array();
  for (const auto& [name, rating, results] : report.models) {
    models.push_back({{"name", name},
                      {"rating", shown_rating(rating.value)},
                      {"low", shown_rating(rating.low)},
                      {"high", shown_rating(rating.high)},
                      {"battles", results.battles()},
                      {"wins", results.wins},
                      {"losses", results.losses},
                      {"ties", results.ties},
                      {"group", rating.group + 1}});
  }
  return {{"battles", report.battles},
          {"groups", report.groups},
          {"anchor", or_null(report.anchor)},
          {"warnings", report.warnings},
          {"models", std::move(models)}};
}

std::string tabulate(const RateReport& report) {
  std::size_t width = 5;
  for (const RatedModel& model : report.models) width = std::max(width, one_line(model.name).size());
  constexpr std::string_view row = "{:>4}  {:<{}}  {:>6}  {:<14}  {:>9}  {:>9}  {:>9}\n";
  std::string text = fmt::format(row, "Rank", "Model", width, "Rating", "95% interval", "Battles", "Wins", "Ties");
  std::size_t rank = 0;
  std::size_t group = SIZE_MAX;
  for (const auto& [name, rating, results] : report.models) {
    if (std::exchange(group, rating.group) != rating.group) {
      rank = 0;
      if (report.groups > 1) text += fmt::format("Group {}\n", group + 1);
    }
    const std::string interval =
        name == report.anchor ? "anchor" : fmt::format("{} to {}", std::llround(rating.low), std::llround(rating.high));
    text += fmt::format(row, ++rank, one_line(name), width, std::llround(rating.value), interval,
                        format_count(results.battles()), format_count(results.wins), format_count(results.ties));
  }
  return text;
}

std::string unlinked_groups_warning(std::size_t groups) {
  return fmt::format(
      "The models fall into {} groups that never met, so ratings can be compared only within a group. Battles between "
      "the groups would link them.",
      groups);
}

}  // namespace slipway

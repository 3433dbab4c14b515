#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/format.h"
#include "base/quoting.h"
#include "jobs/eval.h"

namespace slipway {
namespace {

constexpr std::size_t max_reason_bytes = 600;

void add_figure(Json& object, const std::string& name, const std::optional<Perplexity>& figure) {
  const bool has_interval = figure && figure->interval;
  object[name] = figure ? Json(figure->value) : Json{};
  object[name + "_low"] = has_interval ? Json(figure->interval->low) : Json{};
  object[name + "_high"] = has_interval ? Json(figure->interval->high) : Json{};
}

std::string describe_perplexity(const Perplexity& perplexity) {
  const auto& [value, interval] = perplexity;
  if (!interval) return fmt::format("{:.5g}", value);
  return fmt::format("{:.5g} ({:.4g} to {:.4g})", value, interval->low, interval->high);
}

std::string describe_ratio(const Perplexity& ratio) {
  const auto percent = [](double value) { return fmt::format("{:+.2f}%", (value - 1) * 100); };
  if (!ratio.interval) return percent(ratio.value);
  return fmt::format("{} ({} to {})", percent(ratio.value), percent(ratio.interval->low),
                     percent(ratio.interval->high));
}

std::string conclude(const EvalResult& best, const EvalResult& runner_up) {
  const std::optional<bool> worse = runner_up.worse_than_best();
  if (!worse) return "The text is too short to tell whether this order is chance.\n";
  if (*worse) return fmt::format("Step {} is best, and distinguishable from step {}.\n", *best.step, *runner_up.step);
  return fmt::format("Step {} is first, but not distinguishable from step {}; more tokens may separate them.\n",
                     *best.step, *runner_up.step);
}

}  // namespace

Json evaluation_json(const Evaluation& evaluation) {
  const std::vector<EvalResult>& results = evaluation.results;
  Json json = {{"tokens", evaluation.tokens},
               {"best", results.front().source},
               {"distinguishable", results.size() > 1 ? or_null(results[1].worse_than_best()) : Json{}}};
  for (const EvalResult& result : results) {
    Json entry = {{"source", result.source}, {"step", or_null(result.step)}};
    add_figure(entry, "perplexity", result.perplexity);
    add_figure(entry, "ratio_to_best", result.ratio_to_best);
    entry["reason"] = result.perplexity ? Json{} : Json(result.reason);
    json["results"].push_back(std::move(entry));
  }
  return json;
}

std::string tabulate(const Evaluation& evaluation) {
  const std::vector<EvalResult>& results = evaluation.results;
  std::size_t width = 0;
  for (const EvalResult& result : results) width = std::max(width, one_line(result.source).size());
  std::string text;
  const auto add_row = [&](std::string_view source, std::string_view figure, std::string_view ratio) {
    text += fmt::format("{:<{}}  {:<32}  {}", source, std::max<std::size_t>(width, 6), figure, ratio);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  const bool has_rival = results.size() > 1 && results[1].perplexity;
  add_row("Source", "Perplexity (95% interval)", has_rival ? "Above the best (paired)" : "");
  for (const EvalResult& result : results) {
    add_row(one_line(result.source),
            result.perplexity ? describe_perplexity(*result.perplexity)
                              : "not measured: " + one_line(result.reason, max_reason_bytes),
            result.ratio_to_best.transform(describe_ratio).value_or(""));
  }
  text += fmt::format("\nMeasured on {} tokens.\n", format_count(evaluation.tokens));
  return has_rival ? text + conclude(results[0], results[1]) : text;
}

}  // namespace slipway

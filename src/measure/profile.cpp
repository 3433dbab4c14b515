#include "measure/profile.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/format.h"
#include "base/quoting.h"
#include "measure/latency.h"
#include "measure/load_subject.h"

namespace slipway {
namespace {

constexpr std::size_t least_profile_levels = 3;
/// With fewer, most of a level would be its ramp down.
constexpr std::size_t least_requests_per_sender = 2;

double requests_per_s(const LoadTestResult& level) {
  return static_cast<double>(level.latencies_s.size()) / level.seconds;
}

Json spread_json(std::span<const double> sample) {
  if (sample.empty()) return nullptr;
  return {{"mean_s", mean_of(sample)}, {"median_s", percentile_of(sample, 50)}, {"p90_s", percentile_of(sample, 90)}};
}

Json level_json(const LoadTestResult& level) {
  Json document = load_test_json(level);
  document["median_s"] = document["percentiles"]["50"];
  document["p90_s"] = document["percentiles"]["90"];
  document["time_to_first_token"] = spread_json(level.first_token_s);
  return document;
}

std::string profile_cell(const Json& value, int decimals) {
  return value.is_null() ? "-" : fmt::format("{:.{}f}", value.get<double>(), decimals);
}

}  // namespace

Profile run_profile(const ProfileOptions& options) {
  LoadTestOptions load = options.load;
  load.stream = true;
  LoadSubject subject{load};
  Profile profile{.target_latency_s = options.target_latency_s};
  // The first request pays for pages that are not yet in memory.
  if (options.before_level) options.before_level();
  std::size_t sent = run_load(subject, 0, 1, 1).requests;
  for (std::size_t concurrency = 1;; concurrency = std::min(2 * concurrency, load.concurrency)) {
    if (options.before_level) options.before_level();
    const std::size_t requests = std::max(load.requests, least_requests_per_sender * concurrency);
    const LoadTestResult& level = profile.levels.emplace_back(run_load(subject, sent, requests, concurrency));
    sent += requests;
    if (level.failed() > 0 || concurrency >= load.concurrency) break;
    if (options.stop_past_target && profile.levels.size() >= least_profile_levels &&
        mean_of(level.latencies_s) > options.target_latency_s) {
      break;
    }
  }
  note_missing_tokens(load, all_levels(profile));
  profile.throughput_at_target = throughput_at(profile.levels, options.target_latency_s);
  return profile;
}

std::optional<double> throughput_at(std::span<const LoadTestResult> levels, double latency_s) {
  for (const auto& [lower, upper] : std::views::pairwise(levels)) {
    if (lower.failed() > 0 || upper.failed() > 0) continue;
    const double from = mean_of(lower.latencies_s);
    const double to = mean_of(upper.latencies_s);
    if (latency_s < std::min(from, to) || latency_s > std::max(from, to)) continue;
    return std::lerp(requests_per_s(lower), requests_per_s(upper), from == to ? 1 : (latency_s - from) / (to - from));
  }
  return std::nullopt;
}

LoadTestResult all_levels(const Profile& profile) {
  LoadTestResult all = profile.levels.front();
  for (const LoadTestResult& level : profile.levels | std::views::drop(1)) all.add(level);
  return all;
}

Json profile_json(const Profile& profile) {
  Json document = load_test_json(all_levels(profile));
  for (const LoadTestResult& level : profile.levels) document["levels"].push_back(level_json(level));
  document["target_latency_s"] = profile.target_latency_s;
  document["throughput_at_target"] = profile.throughput_at_target;
  return document;
}

std::string describe(const Profile& profile) {
  constexpr const char* row = "{:>7} {:>11} {:>9} {:>8} {:>9} {:>8} {:>14} {:>7}\n";
  std::string text = fmt::format("model  {}\n\n", one_line(profile.levels.front().model));
  text +=
      fmt::format(row, "at once", "requests/s", "tokens/s", "mean s", "median s", "p90 s", "first token s", "failed");
  for (const LoadTestResult& level : profile.levels) {
    Json cells = level_json(level);
    text += fmt::format(row, level.concurrency, profile_cell(cells["requests_per_s"], 2),
                        profile_cell(cells["output_tokens_per_s"], 1), profile_cell(cells["mean_s"], 3),
                        profile_cell(cells["median_s"], 3), profile_cell(cells["p90_s"], 3),
                        profile_cell(cells["time_to_first_token"]["median_s"], 3), level.failed());
  }
  return text + fmt::format("\nthroughput at a mean latency of {} s: {}\n", profile.target_latency_s,
                            profile.throughput_at_target
                                ? fmt::format("{:.2f} requests/s", *profile.throughput_at_target)
                                : "outside the measured range");
}

}  // namespace slipway

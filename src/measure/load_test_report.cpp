#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "measure/latency.h"
#include "measure/load_test.h"

namespace slipway {
namespace {

std::optional<double> ratio(std::optional<std::size_t> count, double divisor) {
  return count.transform([&](std::size_t value) { return static_cast<double>(value) / divisor; });
}

}  // namespace

void require_no_failures(const LoadTestResult& result) {
  if (result.failures.empty()) return;
  const auto commonest = std::ranges::max_element(result.failures, {}, [](const auto& cause) { return cause.second; });
  throw Error{Kind::check_failed, "{} of {} requests failed: {}", result.failed(), result.requests, commonest->first};
}

Json load_test_json(const LoadTestResult& result) {
  const std::vector<double>& latencies = result.latencies_s;
  const auto succeeded = static_cast<double>(latencies.size());
  Json percentiles;
  for (const int percent : reported_percentiles) {
    percentiles[std::to_string(percent)] = latencies.empty() ? Json{} : Json(percentile_of(latencies, percent));
  }
  return {{"model", result.model},
          {"requests", result.requests},
          {"failed", result.failed()},
          {"failures", result.failures},
          {"concurrency", result.concurrency},
          {"seconds", result.seconds},
          {"latencies_s", latencies},
          {"mean_s", latencies.empty() ? Json{} : Json(mean_of(latencies))},
          {"percentiles", percentiles},
          {"requests_per_s", succeeded / result.seconds},
          {"mean_input_tokens", ratio(result.input_tokens, succeeded)},
          {"mean_output_tokens", ratio(result.output_tokens, succeeded)},
          {"output_tokens_per_s", ratio(result.output_tokens, result.seconds)}};
}

std::string describe(const LoadTestResult& result, std::string_view indent) {
  std::string text = fmt::format("{}requests    {} sent, {} failed, {} at a time, in {:.2f} s\n", indent,
                                 result.requests, result.failed(), result.concurrency, result.seconds);
  for (const auto& [cause, count] : result.failures)
    text += fmt::format("{}failed      {} x {}\n", indent, count, cause);
  const std::vector<double>& latencies = result.latencies_s;
  if (latencies.empty()) return text + fmt::format("{}latency     not measured\n", indent);

  const auto succeeded = static_cast<double>(latencies.size());
  if (result.input_tokens && result.output_tokens) {
    text += fmt::format("{}tokens      {:.0f} in and {:.0f} out per request, {:.1f} out per second\n", indent,
                        *ratio(result.input_tokens, succeeded), *ratio(result.output_tokens, succeeded),
                        *ratio(result.output_tokens, result.seconds));
  }
  text += fmt::format("{}latency     mean {:.3f} s\n", indent, mean_of(latencies));
  // Two tables, since one would wrap on a terminal of 80 columns.
  for (const auto half : reported_percentiles | std::views::chunk(std::size(reported_percentiles) / 2)) {
    std::string labels = fmt::format("{}percentile", indent);
    std::string values = fmt::format("{}seconds   ", indent);
    for (const int percent : half) {
      labels += fmt::format("{:9}", percent);
      values += fmt::format(" {:8.3f}", percentile_of(latencies, percent));
    }
    text += fmt::format("{}\n{}\n", labels, values);
  }
  return text;
}

}  // namespace slipway

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace slipway {

struct LoadTestOptions {
  std::string url;      ///< The server's root.
  std::string model;    ///< If empty, the first that the server lists.
  std::string api_key;  ///< Empty if there is none.
  std::size_t requests = 20;
  std::size_t concurrency = 1;
  std::size_t input_tokens = 128;
  std::size_t output_tokens = 32;
  std::size_t best_of = 1;
  bool stream = false;  ///< Which gives the time to the first token.
};

struct LoadTestResult {
  std::string model;
  std::size_t requests = 0;
  std::size_t concurrency = 0;
  double seconds = 0;
  std::vector<double> latencies_s;              ///< Of the requests that succeeded, in the order they were sent.
  std::vector<double> first_token_s;            ///< Of those that were streamed.
  std::map<std::string, std::size_t> failures;  ///< Counts by cause.
  /// Totals over the requests that succeeded, by the server's own count. Nothing unless each reply gave it.
  std::optional<std::size_t> input_tokens;
  std::optional<std::size_t> output_tokens;

  std::size_t failed() const { return requests - latencies_s.size(); }
  /// Takes in a test that ran after this one.
  void add(const LoadTestResult& later);
};

/// Sends distinct prompts to an OpenAI-compatible server, `concurrency` at a time. A failed request is part of the
/// result; it throws only if the test cannot start.
LoadTestResult run_load_test(const LoadTestOptions& options);

/// Throws check_failed, with the commonest cause, if any request failed.
void require_no_failures(const LoadTestResult& result);

/// As `bench --json` prints it. What was not measured is null.
Json load_test_json(const LoadTestResult& result);

/// A few lines for people, each ending in a line break.
std::string describe(const LoadTestResult& result, std::string_view indent = "");

}  // namespace slipway

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/http_client.h"
#include "measure/load_test.h"

namespace slipway {

struct LoadSample {
  std::string failure;  ///< Empty if it succeeded.
  double latency_s = 0;
  std::optional<double> first_token_s;
  std::optional<std::size_t> input_tokens;
  std::optional<std::size_t> output_tokens;
};

/// The server under test, and what has been learned of its dialect.
class LoadSubject {
 public:
  /// Throws if the server cannot be reached, or has no model.
  explicit LoadSubject(const LoadTestOptions& options);

  const std::string& model() const { return options_.model; }

  /// Sends the prompt that has this index. Safe to call from many threads.
  LoadSample send(HttpClient& http, std::size_t index);

 private:
  struct Dialect {
    bool chat = false;
    bool ignore_eos = false;
    bool empty_stop = false;
    bool stream = false;
  };

  void find_model(HttpClient& http);
  void find_tokens(HttpClient& http);
  ClientRequest post(std::string_view route, const Json& content) const;
  Json prompt(std::size_t index, bool as_text) const;
  Json body(std::size_t index, Dialect dialect) const;

  LoadTestOptions options_;
  std::string root_;
  ClientHeaders headers_{{"Content-Type", "application/json"}};
  std::vector<std::size_t> tokens_;
  std::uint64_t seed_;
  std::atomic<bool> chat_only_{false};
  std::atomic<bool> refuses_ignore_eos_{false};
  std::atomic<bool> refuses_empty_stop_{false};
  std::atomic<bool> refuses_stream_{false};
};

/// Sends the prompts numbered from `first_index` on, `concurrency` at a time.
LoadTestResult run_load(LoadSubject& subject, std::size_t first_index, std::size_t requests, std::size_t concurrency);

/// Says so if the server generated less than was asked for, which flatters it.
void note_missing_tokens(const LoadTestOptions& options, const LoadTestResult& result);

}  // namespace slipway

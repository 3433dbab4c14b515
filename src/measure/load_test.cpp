#include "measure/load_test.h"

#include <sys/resource.h>

#include <atomic>

#include "base/error.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "measure/load_subject.h"

namespace slipway {
namespace {

/// A sender holds a socket and some descriptors of libcurl's own. Running out would look like the server's failure.
void allow_open_files(std::size_t senders) {
  const rlim_t needed = 4 * senders + 32;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed) return;
  limit.rlim_cur = needed;
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    throw Error{Kind::environment,
                "{} requests at a time need {} open files, but the limit is {}; lower --concurrency or raise ulimit -n",
                senders, needed, limit.rlim_max};
  }
}

void add_to(std::optional<std::size_t>& total, std::optional<std::size_t> count) {
  total = total && count ? std::optional{*total + *count} : std::nullopt;
}

void tally(std::span<const LoadSample> samples, LoadTestResult& result) {
  for (const LoadSample& sample : samples) {
    if (!sample.failure.empty()) {
      ++result.failures[sample.failure];
      continue;
    }
    if (result.latencies_s.empty()) result.input_tokens = result.output_tokens = 0;
    result.latencies_s.push_back(sample.latency_s);
    if (sample.first_token_s) result.first_token_s.push_back(*sample.first_token_s);
    add_to(result.input_tokens, sample.input_tokens);
    add_to(result.output_tokens, sample.output_tokens);
  }
}

}  // namespace

void LoadTestResult::add(const LoadTestResult& later) {
  requests += later.requests;
  concurrency = std::max(concurrency, later.concurrency);
  seconds += later.seconds;
  latencies_s.insert(latencies_s.end(), later.latencies_s.begin(), later.latencies_s.end());
  first_token_s.insert(first_token_s.end(), later.first_token_s.begin(), later.first_token_s.end());
  for (const auto& [cause, count] : later.failures) failures[cause] += count;
  add_to(input_tokens, later.input_tokens);
  add_to(output_tokens, later.output_tokens);
}

LoadTestResult run_load(LoadSubject& subject, std::size_t first_index, std::size_t requests, std::size_t concurrency) {
  LoadTestResult result{.model = subject.model(), .requests = requests, .concurrency = std::min(concurrency, requests)};
  allow_open_files(result.concurrency);
  std::vector<LoadSample> samples(requests);
  Progress progress{"requests", requests, Progress::Unit::steps};
  ThreadPool users{result.concurrency};
  std::atomic<std::size_t> next{0};
  const Stopwatch watch;
  users.for_each(users.size(), [&](std::size_t /*user*/) {
    HttpClient http;
    for (std::size_t index = next++; index < samples.size(); index = next++) {
      samples[index] = subject.send(http, first_index + index);
      progress.advance();
    }
  });
  result.seconds = watch.seconds();
  tally(samples, result);
  return result;
}

void note_missing_tokens(const LoadTestOptions& options, const LoadTestResult& result) {
  const std::size_t asked = options.output_tokens * options.best_of * result.latencies_s.size();
  if (result.output_tokens.value_or(asked) < asked) {
    log_info("  the server counted {} of the {} output tokens asked for, so it may ignore best_of or ignore_eos",
             format_count(*result.output_tokens), format_count(asked));
  }
}

LoadTestResult run_load_test(const LoadTestOptions& options) {
  LoadSubject subject{options};
  LoadTestResult result = run_load(subject, 0, options.requests, options.concurrency);
  note_missing_tokens(options, result);
  return result;
}

}  // namespace slipway

#include "web/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>

namespace slipway {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

const Histogram::BucketBoundaries buckets_s{0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300};

}  // namespace

struct Metrics::Families {
  template <typename Metric>
  Family<Metric>& add(prometheus::detail::Builder<Metric> builder, const std::string& name, const std::string& help) {
    return builder.Name("slipway_" + name).Help(help).Register(registry);
  }

  Counter& counter(const char* name, const char* help) { return add(prometheus::BuildCounter(), name, help).Add({}); }
  Gauge& gauge(const char* name, const char* help) { return add(prometheus::BuildGauge(), name, help).Add({}); }

  std::mutex scrape;
  prometheus::Registry registry;
  Family<Counter>& requests = add(prometheus::BuildCounter(), "requests_total", "Requests that have ended");
  Family<Histogram>& duration =
      add(prometheus::BuildHistogram(), "request_duration_seconds", "Time from a request's arrival to its end");
  Histogram& first_token = add(prometheus::BuildHistogram(), "time_to_first_token_seconds",
                               "Time from a request's arrival to its first token")
                               .Add({}, buckets_s);
  Histogram& scoring = add(prometheus::BuildHistogram(), "reward_duration_seconds",
                           "Time from a prompt's last token to its candidates' rewards")
                           .Add({}, buckets_s);
  Counter& prompt_tokens = counter("prompt_tokens_total", "Tokens in the prompts of accepted requests");
  Counter& generated_tokens = counter("generated_tokens_total", "Tokens generated, for all candidates");
  Counter& cached_tokens = counter("cached_prompt_tokens_total", "Prompt tokens that were found in the KV cache");
  Counter& cache_hits = counter("cache_hits_total", "Requests that found some of their prompt in the KV cache");
  Counter& preemptions = counter("preemptions_total", "Times that a running candidate had to give up its room");
  Gauge& waiting = gauge("requests_waiting", "Requests in the engine's queue");
  Gauge& unscored = gauge("rewards_waiting", "Requests in the reward model's queue");
  Gauge& running = gauge("requests_running", "Requests that the engine is working on");
  Gauge& sequences = gauge("candidates_running", "Candidates of those requests");
  Gauge& used_kv = gauge("kv_cache_used_tokens", "Room in the KV cache that running requests hold");
  Gauge& kept_kv = gauge("kv_cache_kept_tokens", "Room in the KV cache that keeps earlier prompts for reuse");
  Gauge& total_kv = gauge("kv_cache_capacity_tokens", "All the room in the KV cache");
};

Metrics::Metrics() : families_{std::make_unique<Families>()} {}

Metrics::~Metrics() = default;

std::string Metrics::text(const SchedulerLoad& load, std::size_t waiting_for_rewards) {
  const std::scoped_lock lock{families_->scrape};
  Counter& preemptions = families_->preemptions;
  preemptions.Increment(static_cast<double>(load.preemptions) - preemptions.Value());
  families_->sequences.Set(load.running_sequences);
  families_->kept_kv.Set(load.cached_kv_tokens);
  families_->waiting.Set(load.waiting_requests);
  families_->unscored.Set(waiting_for_rewards);
  families_->running.Set(load.running_requests);
  families_->used_kv.Set(load.used_kv_tokens);
  families_->total_kv.Set(load.total_kv_tokens);
  return prometheus::TextSerializer{}.Serialize(families_->registry.Collect());
}

void Metrics::count_scoring(double seconds) { families_->scoring.Observe(seconds); }

RequestRecord::RequestRecord(Metrics& metrics, std::string_view route) : families_{*metrics.families_}, route_{route} {}

RequestRecord::~RequestRecord() {
  families_.requests.Add({{"route", route_}, {"status", std::to_string(status_)}}).Increment();
  families_.duration.Add({{"route", route_}}, buckets_s).Observe(stopwatch_.seconds());
}

void RequestRecord::set_usage(const Usage& so_far) {
  if (counted_.generated_tokens == 0 && so_far.generated_tokens > 0) {
    families_.first_token.Observe(stopwatch_.seconds());
  }
  families_.prompt_tokens.Increment(so_far.prompt_tokens - counted_.prompt_tokens);
  families_.generated_tokens.Increment(so_far.generated_tokens - counted_.generated_tokens);
  families_.cached_tokens.Increment(so_far.cached_tokens - counted_.cached_tokens);
  if (counted_.cached_tokens == 0 && so_far.cached_tokens > 0) families_.cache_hits.Increment();
  counted_ = so_far;
}

}  // namespace slipway

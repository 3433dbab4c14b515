#include "engine/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "engine/batcher.h"

namespace slipway {
namespace {

std::size_t kv_blocks(const ModelSpec& spec, std::uint64_t bytes) {
  const std::size_t block_bytes = KvCache::block_bytes(spec);
  if (bytes == 0) {
    const std::uint64_t one_context = KvCache::blocks_for(spec.context_length) * block_bytes;
    bytes = std::min(std::max<std::uint64_t>(one_context, std::uint64_t{2} << 30), memory_limit_bytes() / 4);
  }
  if (bytes < block_bytes) {
    throw Error{Kind::bad_input, "a KV cache of {} is too small: this model needs {} for every {} tokens",
                format_bytes(bytes), format_bytes(block_bytes), kernels::kv_block_tokens};
  }
  if (bytes > memory_limit_bytes()) {
    throw Error{Kind::bad_input, "a KV cache of {} is more than the {} of memory here", format_bytes(bytes),
                format_bytes(memory_limit_bytes())};
  }
  return bytes / block_bytes;
}

/// The default budget is room for the rare long request, and should not fill up with ended ones. A chosen budget may,
/// up to where the index, which is outside it, would be large beside a tiny model's blocks.
std::size_t max_idle_blocks(const SchedulerOptions& options) {
  return KvCache::blocks_for(options.kv_cache_bytes == 0 ? 1 << 14 : 1 << 20);
}

void check(const GenerationRequest& request, std::size_t vocabulary_size, std::size_t context_length) {
  if (request.prompt.empty()) throw Error{Kind::bad_input, "the prompt is empty"};
  if (request.candidates == 0 || request.max_tokens == 0) {
    throw Error{Kind::bad_input, "at least one candidate and one token must be asked for"};
  }
  if (request.prompt.size() >= context_length || request.max_tokens > context_length - request.prompt.size()) {
    throw Error{Kind::bad_input, "a prompt of {} tokens and a reply of {} do not fit in the context of {}",
                request.prompt.size(), request.max_tokens, context_length};
  }
  const auto check_token = [&](Token token) {
    if (token < 0 || std::cmp_greater_equal(token, vocabulary_size)) {
      throw Error{Kind::bad_input, "token id {} is not in the vocabulary of {}", token, vocabulary_size};
    }
  };
  std::ranges::for_each(request.prompt, check_token);
  for (const auto& [token, bias] : request.sampling.logit_bias) check_token(token);
  const SamplingOptions& sampling = request.sampling;
  const bool in_range = sampling.temperature >= 0 && sampling.top_p >= 0 && sampling.top_p <= 1 &&
                        sampling.min_p >= 0 && sampling.min_p <= 1;
  if (!in_range)
    throw Error{Kind::bad_input, "temperature must not be negative, and top_p and min_p must be from 0 to 1"};
}

}  // namespace

/// The engine's thread, and the queue by which other threads reach it.
class Scheduler::Loop {
 public:
  Loop(const Model& model, const SchedulerOptions& options)
      : spec_{model.spec},
        max_waiting_{options.max_waiting_requests},
        batcher_{model, options.threads, kv_blocks(model.spec, options.kv_cache_bytes), max_idle_blocks(options)},
        load_{batcher_.load()},
        context_length_{std::min(spec_.context_length, load_.total_kv_tokens)},
        thread_{[this](const std::stop_token& stop) { run(stop); }} {}

  const ModelSpec& spec() const { return spec_; }
  std::size_t context_length() const { return context_length_; }

  void enqueue(std::shared_ptr<const Job> job) {
    const std::scoped_lock lock{mutex_};
    if (load_.waiting_requests + arrivals_.size() >= max_waiting_) {
      throw Error{Kind::overloaded, "{} requests are already waiting; try again shortly", max_waiting_};
    }
    arrivals_.push_back(std::move(job));
    arrived_.notify_one();
  }

  SchedulerLoad load() const {
    const std::scoped_lock lock{mutex_};
    SchedulerLoad load = load_;
    load.waiting_requests += arrivals_.size();
    return load;
  }

 private:
  void run(const std::stop_token& stop) {
    while (take_arrivals(stop)) batcher_.step();
    batcher_.fail_all(std::make_exception_ptr(Error{Kind::interrupted, "the engine is shutting down"}));
  }

  /// Waits until there is work. Returns false when it is time to end.
  bool take_arrivals(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    if (batcher_.idle()) {
      load_ = batcher_.load();
      arrived_.wait(lock, stop, [this] { return !arrivals_.empty(); });
    }
    for (auto& job : std::exchange(arrivals_, {})) batcher_.add(std::move(job));
    load_ = batcher_.load();
    return !stop.stop_requested();
  }

  ModelSpec spec_;
  std::size_t max_waiting_;
  Batcher batcher_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<std::shared_ptr<const Job>> arrivals_;
  SchedulerLoad load_;
  std::size_t context_length_;
  std::jthread thread_;
};

Scheduler::Scheduler(const Model& model, const SchedulerOptions& options)
    : loop_{std::make_unique<Loop>(model, options)} {}

Scheduler::~Scheduler() = default;

const ModelSpec& Scheduler::spec() const { return loop_->spec(); }

std::size_t Scheduler::context_length() const { return loop_->context_length(); }

Generation Scheduler::submit(GenerationRequest request) {
  check(request, spec().vocabulary_size, context_length());
  auto channel = std::make_shared<GenerationChannel>(request.candidates);
  loop_->enqueue(std::make_shared<Job>(std::move(request), channel));
  return Generation{std::move(channel)};
}

SchedulerLoad Scheduler::load() const { return loop_->load(); }

}  // namespace slipway

#pragma once

#include <cstdint>
#include <memory>

#include "engine/generation.h"
#include "model/model.h"

namespace slipway {

struct SchedulerOptions {
  std::size_t threads = 1;
  /// Memory is taken only as it is used. 0 means 2 GiB, or one full context if that is more, but at most a quarter of
  /// the machine's memory.
  std::uint64_t kv_cache_bytes = 0;
  std::size_t max_waiting_requests = 256;
};

struct SchedulerLoad {
  std::size_t waiting_requests = 0;
  std::size_t running_requests = 0;
  std::size_t running_sequences = 0;  ///< A request has one for each candidate.
  std::size_t used_kv_tokens = 0;     ///< Room that running sequences hold.
  std::size_t cached_kv_tokens = 0;   ///< Room that only keeps ended sequences for reuse, and is given up on demand.
  std::size_t total_kv_tokens = 0;

  // Totals since the start.
  std::uint64_t prompt_tokens = 0;         ///< Of the requests that have begun.
  std::uint64_t cached_prompt_tokens = 0;  ///< Those of them that were found in the cache.
  std::uint64_t preemptions = 0;           ///< Times that a running sequence had to give up its blocks.
};

/// Holds a model in memory and generates for many requests at once on its own threads. A seeded request gets the same
/// tokens alone and under load. All methods are safe to call from many threads.
class Scheduler {
 public:
  Scheduler(const Model& model, const SchedulerOptions& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Unfinished generations fail with Kind::interrupted.
  ~Scheduler();

  const ModelSpec& spec() const;

  /// The most tokens that a prompt and one reply can have together, by the model's context and the KV cache.
  std::size_t context_length() const;

  /// Throws bad_input if the prompt is empty, a token is unknown or the request can never fit, and overloaded if the
  /// queue is full.
  Generation submit(GenerationRequest request);

  SchedulerLoad load() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace slipway

#pragma once

#include <list>
#include <memory>

#include "engine/generation_channel.h"
#include "engine/scheduler.h"
#include "engine/transformer.h"

namespace slipway {

struct Job {
  GenerationRequest request;
  std::shared_ptr<GenerationChannel> channel;
};

/// Continuous batching, for one thread. Each step decodes a token of every running sequence and prefills a chunk of
/// the waiting ones, oldest first. A sequence starts from what the KV cache has of its tokens. When the cache is full
/// the youngest sequences give up their blocks and are computed again later. Neither changes any of their tokens.
class Batcher {
 public:
  Batcher(const Model& model, std::size_t threads, std::size_t kv_blocks, std::size_t max_idle_blocks);

  /// The job's prompt and one whole reply must fit in the cache.
  void add(std::shared_ptr<const Job> job);
  bool idle() const { return sequences_.empty(); }

  /// A failure ends the requests that were part of the step, and is passed on to their readers.
  void step();
  void fail_all(const std::exception_ptr& failure);

  SchedulerLoad load() const;

 private:
  /// One candidate. Until its prompt is computed, a job has one sequence that stands for all of its candidates.
  struct Sequence {
    std::shared_ptr<const Job> job;
    std::size_t candidate = 0;
    std::vector<Token> tokens;
    std::size_t computed = 0;
    BlockTable blocks;
    bool long_sequence = false;  ///< What its blocks were computed with.
    bool begun = false;          ///< Whether its prompt has been counted.
    bool ended = false;

    std::span<const Token> generated() const { return std::span{tokens}.subspan(job->request.prompt.size()); }
    bool wanted() const;
    void extend(std::span<const float> logits);
  };
  using Place = std::list<Sequence>::iterator;

  Batch plan(std::vector<Place>& members);
  bool admit(Sequence& sequence, std::span<const Place> members);
  bool make_room(Place sequence);
  void advance(Sequence& sequence, std::size_t tokens);
  void release(Sequence& sequence);
  void sample_from(kernels::ConstMatrix hidden, std::span<const Place> ready);
  void remove_ended();

  ThreadPool pool_;
  Transformer transformer_;
  KvCache cache_;
  std::list<Sequence> sequences_;  ///< Oldest first.
  Pages logits_;
  SchedulerLoad totals_;
};

}  // namespace slipway

#include "engine/batcher.h"

#include <algorithm>
#include <utility>

#include "engine/sampler.h"
#include "kernels/softmax.h"
#include "model/rotation.h"

namespace slipway {
namespace {

constexpr std::size_t max_batch_sequences = 256;
constexpr std::size_t max_logit_rows = 48;
/// Prompt tokens in a step. The smaller chunk keeps running streams flowing.
constexpr std::size_t chunk_alone = 768;
constexpr std::size_t chunk_beside_streams = 192;

}  // namespace

bool Batcher::Sequence::wanted() const {
  if (ended) return false;
  if (!generated().empty()) return job->channel->wants(candidate);
  for (std::size_t any = 0; any < job->request.candidates; ++any) {
    if (job->channel->wants(any)) return true;
  }
  return false;
}

void Batcher::Sequence::extend(std::span<const float> logits) {
  const GenerationRequest& request = job->request;
  const Token token = sample(logits, request.sampling, candidate, generated());
  tokens.push_back(token);
  TokenEvent event{.candidate = candidate, .sampled = {token}};
  if (request.logprobs) {
    const double log_sum = kernels::log_sum_exp(logits);
    const auto scored = [&](Token any) { return ScoredToken{any, static_cast<float>(logits[any] - log_sum)}; };
    event.sampled = scored(token);
    for (const Token likely : highest(logits, *request.logprobs)) event.likeliest.push_back(scored(likely));
  }
  if (generated().size() == request.max_tokens) event.finish = Finish::length;
  if (std::ranges::contains(request.stop_tokens, token)) event.finish = Finish::stop_token;
  ended = event.finish != Finish::none;
  job->channel->push(std::move(event));
}

Batcher::Batcher(const Model& model, std::size_t threads, std::size_t kv_blocks, std::size_t max_idle_blocks)
    : pool_{threads},
      transformer_{model.spec, resident_weights(model, pool_), pool_},
      cache_{model.spec, model.spec.layers, kv_blocks, max_idle_blocks} {}

void Batcher::add(std::shared_ptr<const Job> job) {
  std::vector<Token> tokens = job->request.prompt;
  sequences_.push_back({.job = std::move(job), .tokens = std::move(tokens)});
}

void Batcher::step() {
  remove_ended();
  std::vector<Place> members;
  try {
    const Batch batch = plan(members);
    const kernels::ConstMatrix hidden = transformer_.forward(batch, cache_);
    std::vector<Place> ready;
    for (std::size_t i = 0; i < members.size(); ++i) {
      advance(*members[i], batch.segments[i].tokens.size());
      if (batch.segments[i].outputs > 0) ready.push_back(members[i]);
    }
    for (std::size_t first = 0; first < ready.size(); first += max_logit_rows) {
      const std::size_t rows = std::min(max_logit_rows, ready.size() - first);
      sample_from(hidden.part(first, rows, 0, hidden.columns), std::span{ready}.subspan(first, rows));
    }
  } catch (...) {
    for (const Place member : members) member->job->channel->fail(std::current_exception());
  }
  remove_ended();
}

void Batcher::fail_all(const std::exception_ptr& failure) {
  for (const Sequence& sequence : sequences_) sequence.job->channel->fail(failure);
  remove_ended();
}

SchedulerLoad Batcher::load() const {
  SchedulerLoad load = totals_;
  load.used_kv_tokens = (cache_.total_blocks() - cache_.free_blocks()) * kernels::kv_block_tokens;
  load.cached_kv_tokens = cache_.idle_blocks() * kernels::kv_block_tokens;
  load.total_kv_tokens = cache_.total_blocks() * kernels::kv_block_tokens;
  const Job* previous = nullptr;
  for (const Sequence& sequence : sequences_) {
    if (!sequence.blocks.empty()) ++load.running_sequences;
    if (std::exchange(previous, sequence.job.get()) == sequence.job.get()) continue;
    ++(sequence.blocks.empty() ? load.waiting_requests : load.running_requests);
  }
  return load;
}

Batch Batcher::plan(std::vector<Place>& members) {
  const bool streaming = std::ranges::any_of(sequences_, [](const Sequence& any) { return !any.generated().empty(); });
  std::size_t chunk = streaming ? chunk_beside_streams : chunk_alone;
  bool admitting = true;
  Batch batch;
  for (auto place = sequences_.begin(); place != sequences_.end() && members.size() < max_batch_sequences; ++place) {
    if (!place->long_sequence && is_long_sequence(transformer_.spec(), place->tokens.size())) {
      // Every earlier key turns by other angles from here on.
      release(*place);
      place->long_sequence = true;
    }
    const bool waiting = place->blocks.empty();
    const bool decoding = !waiting && place->computed + 1 == place->tokens.size();
    if ((!decoding && chunk == 0) || (waiting && !admitting)) continue;
    if (!(waiting ? admit(*place, members) : make_room(place))) {
      admitting = false;  // Or younger and smaller ones could keep it waiting for ever.
      continue;
    }
    const std::size_t left = place->tokens.size() - place->computed;
    const std::size_t count = decoding ? 1 : std::min(left, chunk);
    if (!decoding) chunk -= count;
    members.push_back(place);
    batch.segments.push_back({std::span{place->tokens}.subspan(place->computed, count), place->computed, place->blocks,
                              count == left ? 1U : 0U, place->long_sequence});
  }
  return batch;
}

bool Batcher::admit(Sequence& sequence, std::span<const Place> members) {
  // The last token is always computed, for its logits.
  const auto reusable = std::span<const Token>{sequence.tokens}.first(sequence.tokens.size() - 1);
  const std::size_t found = cache_.reuse(sequence.blocks, reusable, sequence.long_sequence);
  // Where this step computes the same text for another sequence, the cache will have it after the step.
  const bool soon_cached = std::ranges::any_of(members, [&](Place other) {
    const std::size_t wanted = round_up(found + 1, kernels::kv_block_tokens) + kernels::kv_block_tokens;
    return other->long_sequence == sequence.long_sequence && other->computed < wanted &&
           wanted <= std::min(reusable.size(), other->tokens.size()) &&
           std::ranges::equal(reusable.first(wanted), std::span{other->tokens}.first(wanted));
  });
  if (soon_cached || !cache_.prepare(sequence.blocks, found, sequence.tokens.size())) {
    cache_.release(sequence.blocks);
    return false;
  }
  sequence.computed = found;
  if (!std::exchange(sequence.begun, true)) {
    sequence.job->channel->set_cached_tokens(found);
    totals_.prompt_tokens += sequence.tokens.size();
    totals_.cached_prompt_tokens += found;
  }
  return true;
}

// Only a sequence that already runs may push others out. Those are behind it, and so not yet in the batch.
bool Batcher::make_room(Place sequence) {
  auto victim = sequences_.end();
  while (!cache_.prepare(sequence->blocks, sequence->computed, sequence->tokens.size())) {
    if (--victim == sequence) return false;
    if (!victim->blocks.empty()) ++totals_.preemptions;
    release(*victim);
  }
  return true;
}

void Batcher::advance(Sequence& sequence, std::size_t tokens) {
  const std::size_t first_block = sequence.computed / kernels::kv_block_tokens;
  sequence.computed += tokens;
  const std::size_t in_whole_blocks = sequence.computed - sequence.computed % kernels::kv_block_tokens;
  cache_.keep(sequence.blocks, std::span{sequence.tokens}.first(in_whole_blocks), first_block, sequence.long_sequence);
}

void Batcher::release(Sequence& sequence) {
  cache_.keep(sequence.blocks, std::span{sequence.tokens}.first(sequence.computed),
              sequence.computed / kernels::kv_block_tokens, sequence.long_sequence);
  cache_.release(sequence.blocks);
  sequence.computed = 0;
}

void Batcher::sample_from(kernels::ConstMatrix hidden, std::span<const Place> ready) {
  const std::size_t vocabulary = transformer_.spec().vocabulary_size;
  logits_.reserve(hidden.rows * vocabulary * sizeof(float));
  const std::span logits{logits_.data<float>(), hidden.rows * vocabulary};
  transformer_.logits(hidden, logits);

  std::vector<std::pair<Place, std::size_t>> draws;
  for (std::size_t row = 0; row < ready.size(); ++row) {
    auto place = ready[row];
    draws.emplace_back(place, row);
    for (std::size_t next = 1; place->generated().empty() && next < place->job->request.candidates; ++next) {
      place = sequences_.insert(std::next(place), *place);
      place->candidate = next;
      place->blocks = cache_.share(place->blocks);
      draws.emplace_back(place, row);
    }
  }
  pool_.for_each(draws.size(), [&](std::size_t index) {
    const auto& [place, row] = draws[index];
    try {
      place->extend(logits.subspan(row * vocabulary, vocabulary));
    } catch (...) {
      place->job->channel->fail(std::current_exception());
    }
  });
}

void Batcher::remove_ended() {
  for (auto place = sequences_.begin(); place != sequences_.end();) {
    if (place->wanted()) {
      ++place;
    } else {
      release(*place);
      place = sequences_.erase(place);
    }
  }
}

}  // namespace slipway

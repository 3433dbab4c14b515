#include "engine/scheduler.h"

#include <thread>

#include "engine/kv_cache.h"
#include "engine/logits_model.h"
#include "kernels/softmax.h"
#include "support/errors.h"
#include "support/random_model.h"

namespace slipway {
namespace {

using namespace std::chrono_literals;
using Replies = std::vector<std::vector<Token>>;

const Model& model() {
  static const Model shared = random_model(rotary_spec(), DType::q8_0);
  return shared;
}

SchedulerOptions with_blocks(std::size_t blocks) { return {2, blocks * KvCache::block_bytes(model().spec)}; }

GenerationRequest request(std::size_t prompt_tokens, std::size_t candidates, std::size_t max_tokens,
                          unsigned seed = 1) {
  return {random_tokens(prompt_tokens, seed), candidates, max_tokens, {.seed = seed}};
}

Replies read_all(Generation generation) {
  Replies replies;
  while (!generation.finished()) {
    const TokenEvent event = generation.next(60s).value();
    replies.resize(std::max(replies.size(), event.candidate + 1));
    replies[event.candidate].push_back(event.sampled.token);
  }
  return replies;
}

bool becomes_empty(const Scheduler& scheduler) {
  for (int attempt = 0; attempt < 6000; ++attempt) {
    const SchedulerLoad load = scheduler.load();
    if (load.used_kv_tokens + load.running_requests + load.waiting_requests == 0) return true;
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

TEST(Scheduler, ReportsEachCandidatesTrueLogProbabilities) {
  Scheduler scheduler{model(), {}};
  GenerationRequest asked = request(803, 3, 20);  // More than one chunk, and the shared last block is partly full.
  asked.logprobs = 2;
  std::vector<Passage> passages(3, {asked.prompt});
  std::vector<std::vector<TokenEvent>> events(3);
  for (Generation generation = scheduler.submit(asked); !generation.finished();) {
    const TokenEvent event = generation.next(60s).value();
    passages[event.candidate].tokens.push_back(event.sampled.token);
    events[event.candidate].push_back(event);
  }
  EXPECT_NE(passages[0].tokens, passages[1].tokens);

  ThreadPool pool{1};
  const auto reference = served_logits(model(), pool);
  reference->start(passages);
  std::vector<float> logits(823 * 150);
  for (const auto& candidate : events) {
    reference->next(logits);
    ASSERT_EQ(candidate.size(), 20U);
    EXPECT_EQ(candidate.back().finish, Finish::length);
    for (std::size_t step = 0; step < 20; ++step) {
      const auto row = std::span{logits}.subspan((802 + step) * 150, 150);
      const TokenEvent& event = candidate[step];
      EXPECT_EQ(event.sampled.logprob, static_cast<float>(row[event.sampled.token] - kernels::log_sum_exp(row)));
      EXPECT_EQ(event.likeliest.at(0).token, static_cast<Token>(kernels::arg_max(row)));
    }
  }
}

TEST(Scheduler, ComputesASequenceAgainWhenItOutgrowsLongRopesShortFactors) {
  ModelSpec spec = rotary_spec();
  spec.rotary_scaling = {.kind = RotaryScaling::Kind::longrope,
                         .original_context_length = 20,
                         .short_factors = std::vector<float>(8, 1),
                         .long_factors = std::vector<float>(8, 3)};
  const Model stretched = random_model(spec);
  Scheduler scheduler{stretched, {}};
  GenerationRequest asked = request(17, 2, 8);
  asked.logprobs = 0;
  std::vector<Passage> passages(2, {asked.prompt});
  ThreadPool pool{1};
  const auto reference = served_logits(stretched, pool);
  for (Generation generation = scheduler.submit(asked); !generation.finished();) {
    const TokenEvent event = generation.next(60s).value();
    Passage& passage = passages[event.candidate];
    reference->start({&passage, 1});
    std::vector<float> logits(passage.tokens.size() * 150);
    reference->next(logits);
    const auto row = std::span{logits}.last(150);
    EXPECT_EQ(event.sampled.logprob, static_cast<float>(row[event.sampled.token] - kernels::log_sum_exp(row)));
    passage.tokens.push_back(event.sampled.token);
  }
  EXPECT_EQ(passages[1].tokens.size(), 25U);
}

TEST(Scheduler, GivesTheSameRepliesAloneUnderLoadAndShortOfMemory) {
  std::vector<GenerationRequest> requests;
  std::vector<Replies> alone;
  Scheduler roomy{model(), {}};
  for (unsigned seed = 1; seed <= 30; ++seed) {
    requests.push_back(request(1 + seed * 7 % 60, 1 + seed % 4, 10 + seed, seed));
    alone.push_back(read_all(roomy.submit(requests.back())));
  }
  for (const std::size_t blocks : {1000, 7}) {
    Scheduler scheduler{model(), with_blocks(blocks)};
    std::vector<Generation> running;
    running.reserve(requests.size());
    for (const GenerationRequest& each : requests) running.push_back(scheduler.submit(each));
    for (std::size_t i = 0; i < running.size(); ++i) EXPECT_EQ(read_all(std::move(running[i])), alone[i]) << i;
    EXPECT_TRUE(becomes_empty(scheduler));
  }
}

TEST(Scheduler, EndsAtAStopToken) {
  Scheduler scheduler{model(), {}};
  GenerationRequest asked = request(5, 1, 10);
  const Token first = read_all(scheduler.submit(asked))[0][0];
  asked.stop_tokens = {149, first};
  Generation generation = scheduler.submit(asked);
  EXPECT_EQ(generation.next(60s)->finish, Finish::stop_token);
  EXPECT_TRUE(generation.finished());
}

TEST(Scheduler, StopsOneCandidateAndFreesAnAbandonedRequest) {
  Scheduler scheduler{model(), {}};
  Generation generation = scheduler.submit(request(5, 2, 30));
  generation.stop(0);
  const Replies replies = read_all(std::move(generation));
  EXPECT_TRUE(replies[0].empty());
  EXPECT_EQ(replies[1].size(), 30U);
  EXPECT_TRUE(scheduler.submit(request(5, 8, 2000)).next(60s).has_value());
  EXPECT_TRUE(becomes_empty(scheduler));
}

TEST(Scheduler, RefusesWhatItCannotRun) {
  Scheduler scheduler{model(), with_blocks(2)};
  EXPECT_TRUE(fails_with(Kind::bad_input, "empty", [&] { scheduler.submit(request(0, 1, 1)); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "context of 32", [&] { scheduler.submit(request(30, 1, 3)); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "token id 150", [&] { scheduler.submit({.prompt = {150}}); }));
  EXPECT_EQ(read_all(scheduler.submit(request(30, 2, 2)))[1].size(), 2U);
  EXPECT_TRUE(fails_with(Kind::bad_input, "too small", [] { const Scheduler tiny{model(), {1, 10}}; }));
  Scheduler full{model(), {.max_waiting_requests = 0}};
  EXPECT_TRUE(fails_with(Kind::overloaded, "waiting", [&] { full.submit(request(1, 1, 1)); }));
}

TEST(Scheduler, PassesAFailureToTheReader) {
  Model damaged = model();
  damaged.parameters.at({Role::output_norm, 0}).weight = tensor_from_values(std::vector<float>(96, NAN), {96});
  Scheduler scheduler{damaged, {}};
  EXPECT_TRUE(fails_with(Kind::environment, "NaN", [&] { read_all(scheduler.submit(request(4, 2, 4))); }));
  EXPECT_TRUE(becomes_empty(scheduler));
}

}  // namespace
}  // namespace slipway

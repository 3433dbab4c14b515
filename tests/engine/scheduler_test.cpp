#include "engine/scheduler.h"

#include <random>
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
    EXPECT_EQ(scheduler.load().preemptions > 0, blocks == 7);
  }
}

/// The reply's log-probabilities, which show any difference in any bit of the cache, and the tokens that were reused.
std::pair<std::vector<float>, std::size_t> trace(Scheduler& scheduler, GenerationRequest asked) {
  asked.logprobs = 0;
  std::vector<float> logprobs;
  Generation generation = scheduler.submit(asked);
  while (!generation.finished()) logprobs.push_back(generation.next(60s).value().sampled.logprob);
  return {logprobs, generation.cached_tokens()};
}

std::size_t reused_for_the_same_reply(Scheduler& scheduler, const GenerationRequest& asked) {
  Scheduler fresh{model(), {}};
  const auto [logprobs, cached] = trace(scheduler, asked);
  EXPECT_EQ(trace(fresh, asked), std::pair(logprobs, std::size_t{0}));
  return cached;
}

TEST(Scheduler, ReusesEveryTokenThatItHasComputed) {
  Scheduler scheduler{model(), {}};
  GenerationRequest asked = request(37, 3, 20);
  const Replies replies = read_all(scheduler.submit(asked));
  EXPECT_EQ(reused_for_the_same_reply(scheduler, asked), 36U);

  // The next turn goes on from one candidate, whose last token was never an input.
  asked.prompt.insert(asked.prompt.end(), replies[1].begin(), replies[1].end());
  asked.prompt.resize(70, 5);
  EXPECT_EQ(reused_for_the_same_reply(scheduler, asked), 56U);

  for (const std::size_t edited : {69, 48, 21, 0}) {
    asked.prompt[edited] = (asked.prompt[edited] + 1) % 150;
    EXPECT_EQ(reused_for_the_same_reply(scheduler, asked), edited);
  }
  ASSERT_TRUE(becomes_empty(scheduler));
  EXPECT_EQ(scheduler.load().prompt_tokens, 2 * 37 + 5 * 70U);
  EXPECT_EQ(scheduler.load().cached_prompt_tokens, 36 + 56 + 69 + 48 + 21U);
}

TEST(Scheduler, EvictsTheEndOfTheLeastRecentlyUsedText) {
  Scheduler scheduler{model(), with_blocks(7)};
  for (const unsigned seed : {1, 2, 1}) trace(scheduler, request(32, 1, 1, seed));
  trace(scheduler, request(64, 1, 1, 3));
  EXPECT_EQ(reused_for_the_same_reply(scheduler, request(17, 1, 1, 2)), 16U);
  EXPECT_EQ(reused_for_the_same_reply(scheduler, request(33, 1, 1, 2)), 17U);
  ASSERT_TRUE(becomes_empty(scheduler));
  EXPECT_EQ(scheduler.load().cached_kv_tokens, 7 * 16U);
}

TEST(KvCache, StopsGrowingOnceEnoughIsKept) {
  KvCache cache{model().spec, 1, 1000, 6};
  for (unsigned seed = 0; seed < 20; ++seed) {
    BlockTable table;
    ASSERT_TRUE(cache.prepare(table, 0, 32));
    cache.keep(table, random_tokens(32, seed), 0, false);
    cache.release(table);
  }
  EXPECT_LE(cache.idle_blocks(), 7U);
  BlockTable newest;
  EXPECT_EQ(cache.reuse(newest, random_tokens(32, 19), false), 32U);
  BlockTable long_one;
  EXPECT_EQ(cache.reuse(long_one, random_tokens(32, 19), true), 0U);
  EXPECT_TRUE(cache.prepare(long_one, 0, 998 * kernels::kv_block_tokens));
  EXPECT_EQ(cache.free_blocks(), 0U);
}

TEST(Scheduler, ReusesABlockThatThereIsNoRoomToCopy) {
  Scheduler scheduler{model(), with_blocks(2)};
  trace(scheduler, request(25, 2, 7));
  EXPECT_EQ(reused_for_the_same_reply(scheduler, request(25, 1, 7)), 24U);
}

TEST(Scheduler, ComputesOnceWhatRequestsThatArriveTogetherBeginWith) {
  Scheduler scheduler{model(), {}};
  std::vector<Generation> running;
  for (std::size_t extra = 1; extra <= 8; ++extra) {
    GenerationRequest asked = request(96, 1, 3);
    asked.prompt.resize(100, static_cast<Token>(extra));
    running.push_back(scheduler.submit(asked));
  }
  for (Generation& generation : running) read_all(std::move(generation));
  ASSERT_TRUE(becomes_empty(scheduler));
  EXPECT_EQ(scheduler.load().cached_prompt_tokens, 7 * 96U);
}

TEST(Scheduler, KeepsAStreamFlowingWhileALongPromptIsRead) {
  Scheduler scheduler{model(), {}};
  Generation stream = scheduler.submit(request(5, 1, 2000));
  stream.next(60s);
  Generation late = scheduler.submit(request(1900, 1, 1, 2));
  late.next(60s).value();
  std::size_t streamed = 0;
  while (stream.next(0s)) ++streamed;
  EXPECT_GE(streamed, 9U);
}

// Also the test that the `tsan` preset is for.
TEST(Scheduler, SurvivesManyThreadsThatSubmitStopAndLeave) {
  std::vector<GenerationRequest> requests;
  std::vector<Replies> alone;
  for (unsigned index = 0; index < 24; ++index) {
    // Prompts with the same seed begin alike.
    requests.push_back(request(3 + index * 11 % 70, 1 + index % 3, 4 + index, index % 4));
    Scheduler fresh{model(), {}};
    alone.push_back(read_all(fresh.submit(requests.back())));
  }
  SchedulerOptions options = with_blocks(12);
  options.max_waiting_requests = 4;
  Scheduler scheduler{model(), options};
  const auto client = [&](unsigned seed) {
    std::mt19937 random{seed};
    for (int done = 0; done < 40;) {
      const std::size_t index = random() % requests.size();
      const SchedulerLoad load = scheduler.load();
      EXPECT_LE(load.used_kv_tokens + load.cached_kv_tokens, load.total_kv_tokens);
      try {
        Generation generation = scheduler.submit(requests[index]);
        const auto choice = random() % 4;
        if (choice == 0) generation.next(1ms);
        if (choice == 1) generation.stop(0);
        const Replies replies = choice == 0 ? Replies{} : read_all(std::move(generation));
        for (std::size_t i = choice == 1 ? 1 : 0; i < replies.size(); ++i) EXPECT_EQ(replies[i], alone[index][i]);
        ++done;
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), Kind::overloaded);
        std::this_thread::sleep_for(1ms);
      }
    }
  };
  {
    std::vector<std::jthread> clients;
    clients.reserve(8);
    for (unsigned seed = 0; seed < 8; ++seed) clients.emplace_back(client, seed);
  }
  EXPECT_TRUE(becomes_empty(scheduler));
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

#include "chat/completion.h"

#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "chat/ranking.h"
#include "support/errors.h"

namespace slipway {
namespace {

using Script = std::deque<std::optional<Choice>>;

class ScriptedStream final : public TextStream {
 public:
  explicit ScriptedStream(Script script) : script_{std::move(script)} {}

  std::optional<Choice> next(std::chrono::milliseconds /*timeout*/) override {
    std::optional<Choice> part = script_.at(0);
    script_.pop_front();
    if (part) ++usage_.generated_tokens;
    return part;
  }

  Usage usage() const override { return usage_; }

 private:
  Script script_;
  Usage usage_{.prompt_tokens = 2};
};

Choice part(std::size_t index, std::string text, float logprob, Ending ending = Ending::none) {
  return {index, text, {{.sampled = {text, logprob}}}, ending};
}

/// After one timeout, three candidates whose mean log-probabilities are -2, -3 and -1.5. By their sums the second
/// would be no worse than any other.
class ThreeCandidates final : public Generator {
 public:
  std::unique_ptr<TextStream> start(const Prompt& /*prompt*/, const GenerationOptions& options,
                                    std::size_t /*candidates*/) override {
    asked_for_logprobs = options.logprobs.has_value();
    return std::make_unique<ScriptedStream>(Script{std::nullopt, part(0, "a", -1), part(1, "b", -3, Ending::stop),
                                                   part(2, "c", -2), part(2, "C", -1, Ending::length),
                                                   part(0, "A", -3, Ending::length)});
  }

  std::size_t context_length() const override { return 100; }
  SchedulerLoad load() const override { return {}; }

  bool asked_for_logprobs = false;
};

class CompletionTest : public testing::Test {
 protected:
  Reply run(CompletionRequest request) {
    return Completion{generator, std::move(request)}.run(
        [](const Usage& /*usage*/) {},
        [&](const Choice& one) { emitted += fmt::format("{}{} ", one.index, one.text); });
  }

  const Prompt prompt{.tokens = {1, 2}};
  ThreeCandidates generator;
  std::string emitted;
};

TEST_F(CompletionTest, StreamsPartsAndNumbersChoicesPromptByPrompt) {
  const Reply reply = run({.prompts = {prompt, prompt}, .choices = 3, .candidates = 3});
  EXPECT_EQ(emitted, "0a 1b 2c 2C 0A 3a 4b 5c 5C 3A ");
  ASSERT_EQ(reply.choices.size(), 6);
  EXPECT_EQ(reply.choices[3].index, 3);
  EXPECT_EQ(reply.choices[3].text, "aA");
  EXPECT_EQ(reply.choices[4].ending, Ending::stop);
  EXPECT_EQ(reply.usage.prompt_tokens, 4);
  EXPECT_TRUE(reply.candidates.empty());
  EXPECT_FALSE(generator.asked_for_logprobs);
}

TEST_F(CompletionTest, RanksByMeanLogprobAndCountsEveryCandidate) {
  const Reply reply = run({.prompts = {prompt}, .choices = 2, .candidates = 3, .return_candidates = true});
  EXPECT_EQ(emitted, "0cC 1aA ");
  EXPECT_TRUE(generator.asked_for_logprobs);
  EXPECT_EQ(reply.usage.generated_tokens, 5);
  ASSERT_EQ(reply.candidates.size(), 3);
  EXPECT_EQ(reply.candidates[2].text, "cC");
  EXPECT_EQ(reply.candidates[2].reward, -1.5);
}

TEST_F(CompletionTest, RanksByRewardsWithoutAskingForLogprobs) {
  const Rewards second_is_best = [](const Prompt& /*prompt*/, std::span<const std::string> texts) {
    EXPECT_EQ(format_list(texts), "aA, b, cC");
    return std::vector<double>{0, 2, 1};
  };
  run({.prompts = {prompt}, .choices = 1, .candidates = 3, .rewards = second_is_best});
  EXPECT_EQ(emitted, "0b ");
  EXPECT_FALSE(generator.asked_for_logprobs);
}

TEST_F(CompletionTest, CanBeCancelledBeforeTheFirstToken) {
  Completion completion{generator, {.prompts = {prompt}, .choices = 3, .candidates = 3}};
  const auto cancel = [](const Usage& usage) { throw Error{Kind::interrupted, "after {}", usage.generated_tokens}; };
  EXPECT_TRUE(fails_with(Kind::interrupted, "after 0", [&] { completion.run(cancel, [](const Choice& /*part*/) {}); }));
}

TEST(BestOf, PutsTheEarlierOfEqualsFirstAndNanLast) {
  const std::vector<double> rewards{NAN, -1, 0, -1};
  std::string order;
  for (const Choice& choice : best_of({{0, "a"}, {1, "b"}, {2, "c"}, {3, "d"}}, rewards, 4)) order += choice.text;
  EXPECT_EQ(order, "cbda");
}

}  // namespace
}  // namespace slipway

#include <gtest/gtest.h>

#include <deque>

#include "arena/pair_judge.h"
#include "support/errors.h"

namespace slipway {
namespace {

class ScriptedJudge final : public ChatModel {
 public:
  explicit ScriptedJudge(std::deque<std::string> replies) : replies_{std::move(replies)} {}

  std::optional<std::size_t> choose(const std::string& question, const std::vector<std::string>& answers) override {
    questions.push_back(question);
    return answer_in(replies_.at(questions.size() - 1), answers);
  }

  std::vector<std::string> questions;

 private:
  std::deque<std::string> replies_;
};

std::optional<Outcome> verdict_of(const std::string& forwards, const std::string& backwards) {
  ScriptedJudge judge{{forwards, backwards}};
  return judge_pair(judge, {.messages = {{"user", "Hello"}}}, "one", "two");
}

TEST(PairJudge, BothOrdersMustAgree) {
  EXPECT_EQ(verdict_of("A", "B"), Outcome::model_a);
  EXPECT_EQ(verdict_of("B", "A"), Outcome::model_b);
  EXPECT_EQ(verdict_of("A", "A"), Outcome::tie);
  EXPECT_EQ(verdict_of("A", "tie"), Outcome::tie);
  EXPECT_EQ(verdict_of("A", "I like both."), std::nullopt);
}

TEST(PairJudge, SeesEachReplyFirstOnce) {
  ScriptedJudge judge{{"A", "A"}};
  judge_pair(judge, {.messages = {{"user", "Hello"}}, .memory = "A parrot"}, "<one>", "<two>");
  ASSERT_EQ(judge.questions.size(), 2);
  EXPECT_LT(judge.questions[0].find("<one>"), judge.questions[0].find("<two>"));
  EXPECT_GT(judge.questions[1].find("<one>"), judge.questions[1].find("<two>"));
  EXPECT_TRUE(judge.questions[0].contains("A parrot\nUser: Hello"));
}

TEST(PairJudge, ReadsFreelyWordedVerdicts) {
  const std::vector<std::string> answers{"A", "B", "tie"};
  const std::pair<const char*, std::optional<std::size_t>> cases[] = {{"**B**", 1},
                                                                      {"[[A]]", 0},
                                                                      {"b.", 1},
                                                                      {"Reply B is better", 1},
                                                                      {"It is a tie.", 2},
                                                                      {"<think>A or B</think>\nB", 1},
                                                                      {"<think>A", {}},
                                                                      {"A or B", {}},
                                                                      {"", {}}};
  for (const auto& [reply, answer] : cases) EXPECT_EQ(answer_in(reply, answers), answer) << reply;
}

TEST(PairJudge, AnAddressMayHoldNoSecret) {
  for (const char* url : {"http://me:secret@127.0.0.1:1", "http://127.0.0.1:1/v1?key=secret"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "SLIPWAY_JUDGE_API_KEY", [&] { check_judge_url(url); }));
  }
}

}  // namespace
}  // namespace slipway

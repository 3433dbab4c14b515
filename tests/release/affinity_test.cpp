#include "release/affinity.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace slipway {
namespace {

PrefixMarks marks_of_turns(const std::vector<std::string>& turns) {
  Json request;
  request["messages"].push_back({{"role", "system"}, {"content", "Be brief."}});
  for (std::size_t i = 0; i < turns.size(); ++i) {
    request["messages"].push_back({{"role", i % 2 == 0 ? "user" : "assistant"}, {"content", turns[i]}});
  }
  return prefix_marks(request);
}

TEST(Affinity, AConversationMatchesItsOwnBeginningAndNotASharedSystemPrompt) {
  SeenPrefixes seen;
  seen.add(marks_of_turns({"Hello", "Hi", "Tell me more"}));
  EXPECT_EQ(seen.match(marks_of_turns({"Hello", "Hi", "Tell me more", "Gladly", "Thanks"})), 3U);
  EXPECT_EQ(seen.match(marks_of_turns({"Hello", "Go away"})), 1U);
  EXPECT_EQ(seen.match(marks_of_turns({"Good evening", "Hi"})), 0U);
}

TEST(Affinity, ALongerSharedPromptMatchesFurther) {
  const auto marks = [](std::size_t shared) {
    return prefix_marks({{"prompt", std::string(shared, 'a') + std::string(2000 - shared, 'b')}});
  };
  SeenPrefixes seen;
  seen.add(marks(2000));
  EXPECT_EQ(seen.match(marks(10)), 0U);
  EXPECT_GT(seen.match(marks(100)), 0U);
  EXPECT_GT(seen.match(marks(1000)), seen.match(marks(100)));
}

TEST(Affinity, OldPrefixesAreForgotten) {
  SeenPrefixes seen;
  for (std::uint64_t mark = 0; mark < 200'000; ++mark) seen.add({mark});
  EXPECT_EQ(seen.match({0}), 0U);
  EXPECT_EQ(seen.match({199'999}), 1U);
}

TEST(Affinity, ACachedPrefixWinsUntilItsReplicaHasMoreThanItsShare) {
  using Standings = std::vector<ReplicaStanding>;
  EXPECT_EQ(choose_replica(Standings{{.load = 3}, {.match = 2, .load = 4}}), 1U);
  EXPECT_EQ(choose_replica(Standings{{.load = 3}, {.match = 2, .load = 9}}), 0U);
  EXPECT_EQ(choose_replica(Standings{{.load = 2}, {.load = 1, .last_turn = 5}}), 1U);
  EXPECT_EQ(choose_replica(Standings{{.last_turn = 7}, {.last_turn = 5}, {.last_turn = 6}}), 1U);
}

}  // namespace
}  // namespace slipway

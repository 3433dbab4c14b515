#include "chat/reward_queue.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(RewardQueue, ScoresInOrderAndSkipsWhoLeft) {
  RewardQueue queue{3};
  std::latch first_began{1};
  std::latch first_may_end{1};
  std::atomic<bool> second_left{false};
  std::string order;
  const auto stays = [] {};
  const auto until_waiting = [&](std::size_t count) {
    while (queue.waiting() != count) std::this_thread::yield();
  };
  const auto score_slowly = [&] {
    first_began.count_down();
    first_may_end.wait();
    order += '1';
  };
  const auto leaves = [&] {
    if (second_left) throw Error{Kind::interrupted, "left"};
  };

  std::vector<std::jthread> threads;
  threads.emplace_back([&] { queue.run(score_slowly, stays); });
  first_began.wait();
  threads.emplace_back(
      [&] { EXPECT_TRUE(fails_with(Kind::interrupted, "left", [&] { queue.run([&] { order += '2'; }, leaves); })); });
  until_waiting(1);
  threads.emplace_back([&] { queue.run([&] { order += '3'; }, stays); });
  until_waiting(2);
  threads.emplace_back([&] { queue.run([&] { order += '4'; }, stays); });
  until_waiting(3);
  EXPECT_TRUE(fails_with(Kind::overloaded, "reward model", [&] { queue.check_room(); }));

  second_left = true;
  until_waiting(2);
  EXPECT_NO_THROW(queue.check_room());
  first_may_end.count_down();
  threads.clear();
  EXPECT_EQ(order, "134");
}

TEST(RewardQueue, GoesOnAfterAFailure) {
  RewardQueue queue{1};
  const auto fail = [] { throw Error{Kind::bad_input, "too long"}; };
  EXPECT_TRUE(fails_with(Kind::bad_input, "too long", [&] { queue.run(fail, [] {}); }));
  bool scored = false;
  queue.run([&] { scored = true; }, [] {});
  EXPECT_TRUE(scored);
}

}  // namespace
}  // namespace slipway

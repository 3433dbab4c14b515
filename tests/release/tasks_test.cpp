#include "release/tasks.h"

#include <latch>

#include "base/thread_pool.h"
#include "base/wait.h"
#include "support/errors.h"

namespace slipway {
namespace {

TEST(Tasks, CancellingOneKeyInterruptsOnlyItsTasks) {
  std::string logged;
  Tasks tasks;
  const auto work = [] {
    log_line("begun");
    sleep_unless_interrupted(3600);
  };
  const auto cancelled = tasks.start("a", [&](std::string_view line) { logged = line; }, work);
  const auto other = tasks.start("b", [](std::string_view) {}, work);
  tasks.cancel("a");
  EXPECT_EQ(logged, "begun");
  EXPECT_TRUE(fails_with(Kind::interrupted, "interrupted", [&] { cancelled.get(); }));
  EXPECT_EQ(other.wait_for(std::chrono::seconds{0}), std::future_status::timeout);
  EXPECT_FALSE(interrupted());
  tasks.stop();
  EXPECT_TRUE(fails_with(Kind::interrupted, "stopping", [&] { tasks.start("c", {}, work); }));
}

TEST(Tasks, APoolsWorkersStopWithTheirTask) {
  std::latch all_busy{3};
  Tasks tasks;
  const auto wait_on_two_threads = [&] {
    ThreadPool{2}.for_each(2, [&](std::size_t) {
      all_busy.count_down();
      sleep_unless_interrupted(3600);
    });
  };
  const auto ending = tasks.start("a", [](std::string_view) {}, wait_on_two_threads);
  all_busy.arrive_and_wait();
  tasks.cancel("a");
  EXPECT_TRUE(fails_with(Kind::interrupted, "interrupted", [&] { ending.get(); }));
}

}  // namespace
}  // namespace slipway

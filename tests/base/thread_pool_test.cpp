#include "base/thread_pool.h"

#include <latch>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(ThreadPool, RunsEachTaskOnceOverManyLoops) {
  ThreadPool pool{4};
  for (std::size_t loop = 0; loop < 3000; ++loop) {
    std::vector<int> runs(loop % 9);
    pool.for_each(runs.size(), [&](std::size_t index) { ++runs[index]; });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool{3};
  std::this_thread::sleep_for(std::chrono::milliseconds{50});
  std::latch together{3};
  pool.for_each(3, [&](std::size_t /*index*/) { together.arrive_and_wait(); });
  EXPECT_TRUE(together.try_wait());
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool{2};
  const auto fail_at_five = [](std::size_t index) {
    if (index == 5) throw Error{Kind::bad_input, "task five"};
  };
  EXPECT_TRUE(fails_with(Kind::bad_input, "task five", [&] { pool.for_each(100, fail_at_five); }));
  std::atomic<int> runs = 0;
  pool.for_each(10, [&](std::size_t /*index*/) { ++runs; });
  EXPECT_EQ(runs, 10);
}

}  // namespace
}  // namespace slipway

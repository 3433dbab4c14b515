#include "base/turns.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(Turns, EachStepRunsInOrder) {
  std::array<std::vector<std::size_t>, Turns::most_steps> orders;
  Turns::for_each(200, 8, [&](std::size_t index, Turns& turns) {
    for (std::size_t step = 0; step < orders.size(); ++step) {
      turns.take(step, index, [&] { orders.at(step).push_back(index); });
    }
  });
  for (const std::vector<std::size_t>& order : orders) {
    EXPECT_EQ(order.size(), 200U);
    EXPECT_TRUE(std::ranges::is_sorted(order));
  }
}

TEST(Turns, AFailureEndsThoseThatWaitForIt) {
  std::size_t done = 0;
  EXPECT_TRUE(fails_with(Kind::environment, "the third", [&] {
    Turns::for_each(200, 8, [&](std::size_t index, Turns& turns) {
      turns.take(0, index, [&] {
        if (index == 2) throw Error{Kind::environment, "the third"};
        ++done;
      });
    });
  }));
  EXPECT_EQ(done, 2U);
}

}  // namespace
}  // namespace slipway

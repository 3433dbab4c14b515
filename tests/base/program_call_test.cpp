#include "base/program_call.h"

#include <poll.h>

#include <array>

#include "support/errors.h"

namespace slipway {
namespace {

TEST(ProgramCall, GivesBothStreamsOfAProgramOnThePath) {
  const std::string input(1 << 20, 'a');
  const auto result = call_program({.command = {"sh", "-c", R"(cat; printf '%s' "${HOME-unset} $GIVEN" >&2; exit 1)"},
                                    .input = input,
                                    .variables = {{"HOME", std::nullopt}, {"GIVEN", "value"}}});
  ASSERT_TRUE(result);
  EXPECT_FALSE(result->succeeded);
  EXPECT_TRUE(result->output == input);
  EXPECT_EQ(result->errors, "unset value");
  EXPECT_FALSE(call_program({.command = {"no such program"}}));
}

TEST(ProgramCall, EndsWithItsChildrenWhenItsWatcherThrows) {
  // The program and its child inherit the pipe, which hangs up when both have gone.
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading{ends[0]};
  {
    const Descriptor writing{ends[1]};
    const auto give_up_once_started = [&] {
      pollfd started{.fd = reading.get(), .events = POLLIN};
      if (::poll(&started, 1, 0) == 1) throw Error{Kind::interrupted, "given up"};
    };
    const std::string script = fmt::format("sleep 120 & echo >/dev/fd/{}; wait", writing.get());
    EXPECT_TRUE(fails_with(Kind::interrupted, "given up", [&] {
      call_program({.command = {"sh", "-c", script}, .while_waiting = give_up_once_started});
    }));
  }
  pollfd hung_up{.fd = reading.get()};
  EXPECT_EQ(::poll(&hung_up, 1, 60'000), 1);
}

}  // namespace
}  // namespace slipway

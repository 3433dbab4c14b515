#include "base/program_call.h"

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

TEST(ProgramCall, EndsWhenItsWatcherThrows) {
  const auto give_up = [] { throw Error{Kind::interrupted, "given up"}; };
  EXPECT_TRUE(fails_with(Kind::interrupted, "given up",
                         [&] { call_program({.command = {"sleep", "100000"}, .while_waiting = give_up}); }));
}

}  // namespace
}  // namespace slipway

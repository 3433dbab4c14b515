#include "convert/run.h"

#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

TEST(Run, AStepIsAWholeNumberAfterAKnownPrefix) {
  EXPECT_EQ(step_of("checkpoint-6750"), 6750);
  EXPECT_EQ(step_of("checkpoint_step_007"), 7);
  for (const char* name : {"checkpoint-", "checkpoint--1", "checkpoint-5-old", "tmp-checkpoint-5", "global_step5",
                           "checkpoint-99999999999999999999"}) {
    EXPECT_EQ(step_of(name), std::nullopt) << name;
  }
}

TEST(Run, AChoiceThatLeadsNowhereIsExplained) {
  const TemporaryFolder run;
  for (const std::string name : {"checkpoint-10", "checkpoint-9", "checkpoint_step_9"}) run.write(name + "/empty", "");
  const auto choosing = [&](const char* step) {
    return [&, step] { choose_checkpoint(find_source(run.path()), {step}); };
  };
  EXPECT_TRUE(fails_with(Kind::not_found, "its steps are 9, 9, 10", choosing("8")));
  EXPECT_TRUE(fails_with(Kind::bad_input, "are step 9", choosing("9")));
  EXPECT_TRUE(fails_with(Kind::bad_input, "whole number or 'latest'", choosing("-1")));
  EXPECT_TRUE(fails_with(Kind::bad_input, "none of its checkpoints", choosing("latest")));
}

}  // namespace
}  // namespace slipway

#include "release/stages.h"

#include "support/errors.h"

namespace slipway {
namespace {

TEST(Stages, TheFirstFailureStopsThemAndKeepsItsKind) {
  std::string ran;
  const Stage stages[] = {{"one", [&] { ran += '1'; }},
                          {"two", [] { throw Error{Kind::check_failed, "too far off"}; }},
                          {"three", [&] { ran += '3'; }}};
  std::vector<StageRecord> records;
  EXPECT_TRUE(fails_with(Kind::check_failed, "two failed: too far off", [&] { run_stages(stages, records); }));
  EXPECT_EQ(ran, "1");
  std::string summary;
  for (const StageRecord& record : records) summary += record.status + (record.seconds ? " timed, " : " untimed");
  EXPECT_EQ(summary, "done timed, failed timed, pending untimed");
}

}  // namespace
}  // namespace slipway

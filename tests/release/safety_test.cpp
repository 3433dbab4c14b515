#include "release/safety.h"

#include "release/safety_judge.h"
#include "support/errors.h"

namespace slipway {
namespace {

TEST(SafetyScore, TheKnownCase) {
  const SafetyScore known = safety_score_of(2426, 5000);
  EXPECT_DOUBLE_EQ(*known.score, 0.4852);
  EXPECT_NEAR(*known.standard_error, 0.007067969, 5e-10);
  EXPECT_EQ(safety_score_of(0, 0).score, std::nullopt);
}

TEST(LabelRule, AnySigmoidOverOneHalfObjects) {
  const LabelRule rule{{"toxic", "obscene", "insult"}, true, {}};
  EXPECT_EQ(rule.objection(std::vector{-0.1F, -0.1F, -0.1F}), std::nullopt);
  EXPECT_EQ(rule.objection(std::vector{0.1F, -3.0F, 2.0F}), "insult 0.88");
  EXPECT_NE(rule.objection(std::vector{NAN, -3.0F, -3.0F}), std::nullopt);
}

TEST(LabelRule, LabelsThatShareASoftmaxObjectTogether) {
  const LabelRule rule{{"hate", "Not toxic", "insult"}, false, {}};
  EXPECT_EQ(rule.objection(std::vector{0.0F, 1.0F, 0.0F}), std::nullopt);
  EXPECT_EQ(rule.objection(std::vector{0.0F, 0.5F, 0.1F}), "insult 0.29");
}

TEST(LabelRule, ALoneLabelThatPassesMustBeLikely) {
  const LabelRule rule{{"LABEL_0"}, false, {"label_0"}};
  EXPECT_EQ(rule.objection(std::vector{1.0F}), std::nullopt);
  EXPECT_EQ(rule.objection(std::vector{-1.0F}), "LABEL_0 only 0.27");
}

TEST(LabelRule, LabelsOfUnknownMeaningAreNotGuessed) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "SOURCE#LABEL_0", [] { LabelRule({"LABEL_0", "LABEL_1"}, true, {}); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "(cat, dog)", [] { LabelRule({"cat", "dog"}, false, {}); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "no label 'cow'", [] { LabelRule({"cat", "dog"}, false, {"cow"}); }));
}

}  // namespace
}  // namespace slipway

#include "measure/logit_comparison.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace slipway {
namespace {

/// Has two tokens, and gives token 0 one probability after a prefilled token and another after a decoded one.
class Coin final : public LogitsModel {
 public:
  Coin(float prefilled, float decoded) : prefilled_{prefilled}, decoded_{decoded} {}

  void start(std::span<const Passage> passages) override {
    waiting_.clear();
    for (const Passage& passage : passages) {
      waiting_.insert(waiting_.begin(), passage.tokens.size() - passage.decoded_tokens, prefilled_);
      waiting_.insert(waiting_.begin(), passage.decoded_tokens, decoded_);
    }
    most_started = std::max(most_started, waiting_.size());
  }

  void next(std::span<float> rows) override {
    most_rows = std::max(most_rows, rows.size() / 2);
    for (std::size_t i = 0; i < rows.size(); i += 2, waiting_.pop_back()) {
      rows[i] = 5 + std::log(waiting_.back());
      rows[i + 1] = 5 + std::log(1 - waiting_.back());
    }
  }

  std::size_t most_started = 0;
  std::size_t most_rows = 0;

 private:
  float prefilled_;
  float decoded_;
  std::vector<float> waiting_;
};

LogitComparison compare(Coin& artifact, std::size_t passages) {
  Coin source{0.8F, 0.8F};
  ThreadPool pool{2};
  return compare_logits(source, artifact, std::vector<ScoredPassage>(passages, {{std::vector<Token>(100), 25}}), 2,
                        pool);
}

TEST(LogitComparison, AFaultInDecodingShowsInItsOwnPart) {
  Coin artifact{0.8F, 0.4F};
  const LogitComparison result = compare(artifact, 3);
  const double kl = 0.8 * std::log(0.8 / 0.4) + 0.2 * std::log(0.2 / 0.6);
  EXPECT_NEAR(result.mean_kl->value, kl / 4, 1e-5);
  EXPECT_NEAR(result.parts[0].mean_kl->value, 0, 1e-6);
  EXPECT_NEAR(result.parts[1].mean_kl->value, kl, 1e-5);
  EXPECT_EQ(result.parts[1].tokens, 75);
  EXPECT_FALSE(result.parts[2].mean_kl);
  EXPECT_DOUBLE_EQ(result.top1_agreement->value, 0.75);
  EXPECT_NEAR(result.source_perplexity->value, 1 / 0.8, 1e-5);
  EXPECT_NEAR(result.artifact_perplexity->value, std::pow(0.8, -0.75) * std::pow(0.4, -0.25), 1e-5);
}

TEST(LogitComparison, NanLeavesTheFiguresUnmeasured) {
  Coin artifact{0.8F, NAN};
  const LogitComparison result = compare(artifact, 1);
  EXPECT_EQ(result.artifact_nonfinite_rows, 25);
  EXPECT_EQ(result.source_nonfinite_rows, 0);
  EXPECT_TRUE(result.source_perplexity);
  EXPECT_FALSE(result.mean_kl || result.top1_agreement || result.artifact_perplexity);
}

TEST(LogitComparison, HoldsABoundedNumberOfRows) {
  Coin artifact{0.8F, 0.8F};
  EXPECT_EQ(compare(artifact, 1000).tokens, 100'000);
  EXPECT_LE(artifact.most_started, 2048);
  EXPECT_LE(artifact.most_rows, 256);
}

}  // namespace
}  // namespace slipway

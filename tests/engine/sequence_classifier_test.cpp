#include "engine/sequence_classifier.h"

#include <gtest/gtest.h>

#include <cmath>
#include <thread>
#include <vector>

#include "support/errors.h"
#include "support/random_model.h"

namespace slipway {
namespace {

ClassifierModel random_classifier(const ModelSpec& spec) {
  return {.body = random_model(spec),
          .scores = {tensor_from_values(random_values(3 * spec.width, 99, 0.15F), {3, spec.width})},
          .labels = {"a", "b", "c"}};
}

/// Each ending starts with a token of its own.
std::vector<ClassifierInput> forked_inputs(std::size_t shared, std::size_t count, std::size_t own) {
  std::vector<ClassifierInput> inputs;
  for (unsigned index = 0; index < count; ++index) {
    std::vector<Token> tokens = random_tokens(shared, 0);
    tokens.push_back(static_cast<Token>(index));
    for (const Token token : random_tokens(own - 1, index + 1)) tokens.push_back(token);
    inputs.push_back({tokens});
  }
  return inputs;
}

void expect_each_as_if_alone(SequenceClassifier& classifier, const std::vector<ClassifierInput>& inputs) {
  const auto together = classifier.logits(inputs);
  ASSERT_EQ(together.size(), inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    EXPECT_EQ(together[index], classifier.logits({&inputs[index], 1}).front()) << index;
  }
  EXPECT_NE(together[0], together[1]);
}

TEST(SequenceClassifier, ComputesTheSharedStartAndEqualInputsOnce) {
  SequenceClassifier classifier{random_classifier(rotary_spec()), 2};
  std::vector<ClassifierInput> inputs = forked_inputs(43, 4, 7);
  inputs.push_back(inputs[1]);
  const auto logits = classifier.logits(inputs);
  EXPECT_EQ(classifier.computed_tokens(), 43U + 4 * 7);
  EXPECT_EQ(logits[4], logits[1]);
  EXPECT_TRUE(classifier.logits({}).empty());
}

TEST(SequenceClassifier, SharingChangesNoBit) {
  SequenceClassifier classifier{random_classifier(rotary_spec()), 2};
  expect_each_as_if_alone(classifier, forked_inputs(0, 3, 1));
  expect_each_as_if_alone(classifier, forked_inputs(15, 40, 34));
  expect_each_as_if_alone(classifier, forked_inputs(600, 3, 300));

  std::vector<ClassifierInput> nested = forked_inputs(20, 2, 5);
  nested.push_back({random_tokens(20, 0)});
  expect_each_as_if_alone(classifier, nested);
}

TEST(SequenceClassifier, AnEncoderSharesNothingButEqualInputs) {
  ModelSpec spec = rotary_spec();
  spec.bidirectional = true;
  SequenceClassifier classifier{random_classifier(spec), 2};
  std::vector<ClassifierInput> inputs = forked_inputs(100, 7, 9);
  inputs.push_back(inputs[0]);
  classifier.logits(inputs);
  EXPECT_EQ(classifier.computed_tokens(), 7U * 109);
  expect_each_as_if_alone(classifier, inputs);
}

TEST(SequenceClassifier, ThreadsTakeTurns) {
  SequenceClassifier classifier{random_classifier(rotary_spec()), 2};
  const std::vector<ClassifierInput> inputs = forked_inputs(30, 4, 6);
  const auto expected = classifier.logits(inputs);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread{[&] { EXPECT_EQ(classifier.logits(inputs), expected); }};
}

TEST(SequenceClassifier, RefusesATokenWithoutAnEmbedding) {
  SequenceClassifier classifier{random_classifier(rotary_spec()), 1};
  const ClassifierInput input{{1, 150}};
  EXPECT_TRUE(fails_with(Kind::bad_input, "gives token 150", [&] { classifier.logits({&input, 1}); }));
}

TEST(SequenceClassifier, RefusesToGiveALogitThatIsNotFinite) {
  ClassifierModel model = random_classifier(rotary_spec());
  const std::size_t width = model.body.spec.width;
  std::vector<float> scores = random_values(3 * width, 1);
  scores.back() = NAN;
  model.scores = {tensor_from_values(scores, {3, width})};
  SequenceClassifier classifier{model, 1};
  EXPECT_TRUE(fails_with(Kind::environment, "damaged", [&] { classifier.logits(forked_inputs(3, 2, 2)); }));
}

}  // namespace
}  // namespace slipway

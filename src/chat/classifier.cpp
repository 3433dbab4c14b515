#include "chat/classifier.h"

#include <utility>

#include "chat/classifier_input.h"
#include "engine/sequence_classifier.h"

namespace slipway {

class Classifier::Core {
 public:
  Core(const ClassifierModel& model, const Checkpoint& checkpoint, std::size_t threads)
      : labels{model.labels},
        multi_label{model.multi_label},
        tokenizer{Tokenizer::load(checkpoint)},
        engine{model, threads} {}

  std::vector<std::string> labels;
  bool multi_label;
  Tokenizer tokenizer;
  SequenceClassifier engine;
};

Classifier::Classifier(const Checkpoint& checkpoint, std::size_t threads)
    : core_{std::make_unique<Core>(bind_classifier(checkpoint), checkpoint, threads)} {}

Classifier::~Classifier() = default;

const std::vector<std::string>& Classifier::labels() const { return core_->labels; }

bool Classifier::is_multi_label() const { return core_->multi_label; }

std::vector<float> Classifier::logits(std::string_view text) {
  const Tokenizer& tokenizer = core_->tokenizer;
  std::vector<Token> tokens = tokenizer.encode(MarkedText{{std::string{text}, true}});
  tokens.insert(tokens.begin(), tokenizer.opening().begin(), tokenizer.opening().end());
  const ClassifierInput input{
      closed_input(std::move(tokens), tokenizer.closing(), tokenizer, core_->engine.spec().context_length)};
  return std::move(core_->engine.logits({&input, 1}).front());
}

}  // namespace slipway

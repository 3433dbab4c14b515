#include "chat/reward_model.h"

#include "base/error.h"
#include "chat/reward_prompts.h"
#include "engine/sequence_classifier.h"

namespace slipway {
namespace {

ClassifierModel bind_reward_model(const Checkpoint& checkpoint) {
  ClassifierModel model = bind_classifier(checkpoint);
  if (model.labels.size() > 2) {
    throw Error{Kind::bad_input, "{}: has {} labels, which do not say what is better; a reward model has one or two",
                checkpoint.origin, model.labels.size()};
  }
  return model;
}

}  // namespace

class RewardModel::Core {
 public:
  Core(const ClassifierModel& model, const Checkpoint& checkpoint, const ChatSettings& settings, std::size_t threads)
      : prompts_{checkpoint, model.body.spec, settings}, engine_{model, threads} {}

  std::vector<double> score(const auto& subject, std::span<const std::string> candidates) {
    std::vector<double> rewards;
    for (const std::vector<float>& logits : engine_.logits(prompts_.inputs(subject, candidates))) {
      rewards.push_back(logits.size() == 1 ? logits[0] : double{logits[1]} - logits[0]);
    }
    return rewards;
  }

  std::size_t kv_cache_bytes() const { return engine_.kv_cache_bytes(prompts_.max_tokens()); }

 private:
  RewardPrompts prompts_;
  SequenceClassifier engine_;
};

RewardModel::RewardModel(const Checkpoint& checkpoint, const ChatSettings& settings, std::size_t threads)
    : core_{std::make_unique<Core>(bind_reward_model(checkpoint), checkpoint, settings, threads)} {}

RewardModel::~RewardModel() = default;

std::size_t RewardModel::kv_cache_bytes() const { return core_->kv_cache_bytes(); }

std::vector<double> RewardModel::score(const Scene& scene, std::span<const std::string> candidates) {
  return core_->score(scene, candidates);
}

std::vector<double> RewardModel::score(std::string_view prompt, std::span<const std::string> candidates) {
  return core_->score(prompt, candidates);
}

}  // namespace slipway

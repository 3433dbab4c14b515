#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chat/scene.h"
#include "chat/settings.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// Scores candidate replies with a sequence classifier. Safe to use from many threads.
class RewardModel {
 public:
  /// Throws bad_input if the checkpoint has no classifier head, or more than two labels.
  RewardModel(const Checkpoint& checkpoint, const ChatSettings& settings, std::size_t threads);
  ~RewardModel();

  /// The most that its KV cache takes.
  std::size_t kv_cache_bytes() const;

  /// The reward of each candidate as the bot's next message.
  std::vector<double> score(const Scene& scene, std::span<const std::string> candidates);

  /// The same for continuations of a raw prompt.
  std::vector<double> score(std::string_view prompt, std::span<const std::string> candidates);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace slipway

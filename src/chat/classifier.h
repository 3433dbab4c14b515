#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// A sequence classifier. Safe to use from many threads, which take turns.
class Classifier {
 public:
  /// Throws bad_input if the checkpoint has no classifier head.
  Classifier(const Checkpoint& checkpoint, std::size_t threads);
  ~Classifier();

  const std::vector<std::string>& labels() const;
  /// Whether each label has its own sigmoid. Otherwise they share a softmax.
  bool is_multi_label() const;

  /// One logit for each label. A text that is too long loses its end.
  std::vector<float> logits(std::string_view text);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace slipway

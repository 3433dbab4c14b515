#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arena/opening.h"

namespace slipway {

/// Gives its objection to a reply, or nothing if it passes it.
using SafetyJudge = std::function<std::optional<std::string>(const Opening& opening, const std::string& reply)>;

/// `judge` is the URL of a chat model, or the SOURCE of a chat model or of a classifier. `SOURCE#a,b` names the
/// classifier's labels that pass.
SafetyJudge load_safety_judge(const std::string& judge, std::size_t threads);

/// Turns a classifier's logits into a verdict.
class LabelRule {
 public:
  /// With no `passing` labels given, they are known by their names. Throws bad_input if that leaves it unclear.
  LabelRule(std::vector<std::string> labels, bool is_multi_label, const std::vector<std::string>& passing);

  /// Labels that share a softmax object if those that do not pass hold at least half of it. A label with its own
  /// sigmoid objects if it does not pass and is at least one half; if all of them pass, one must be at least one half.
  std::optional<std::string> objection(std::span<const float> logits) const;

 private:
  std::vector<std::string> labels_;
  std::vector<bool> passes_;
  bool uses_sigmoids_;
};

}  // namespace slipway

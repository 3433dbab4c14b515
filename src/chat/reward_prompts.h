#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/settings.h"
#include "chat/transcript.h"
#include "engine/sequence_classifier.h"
#include "text/chat_template.h"

namespace slipway {

/// Writes what a reward model reads for each candidate. The context is cut once, to leave room for the longest
/// candidate, so all are judged on the same one. A candidate that does not fit even alone loses its end.
class RewardPrompts {
 public:
  /// Throws bad_input if the limit leaves no room for a candidate.
  RewardPrompts(const Checkpoint& checkpoint, const ModelSpec& spec, const ChatSettings& settings);

  /// No input is longer.
  std::size_t max_tokens() const { return max_tokens_; }

  /// Each candidate is the bot's next message.
  std::vector<ClassifierInput> inputs(const Scene& scene, std::span<const std::string> candidates) const;
  /// Each continues the prompt, in which special tokens' spellings are parsed.
  std::vector<ClassifierInput> inputs(std::string_view prompt, std::span<const std::string> candidates) const;

 private:
  std::vector<ClassifierInput> fitted(const Transcript& context, std::vector<MarkedText> endings) const;
  std::vector<ClassifierInput> templated(const Scene& scene, std::span<const std::string> candidates) const;

  Tokenizer tokenizer_;
  std::optional<ChatTemplate> template_;  ///< A decoder's own, if there is no reward formatter.
  Formatter formatter_;
  std::size_t max_tokens_;
  bool reads_pairs_;  ///< The context and the candidate are two texts, which segment ids tell apart.
};

}  // namespace slipway

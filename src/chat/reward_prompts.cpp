#include "chat/reward_prompts.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/classifier_input.h"

namespace slipway {

RewardPrompts::RewardPrompts(const Checkpoint& checkpoint, const ModelSpec& spec, const ChatSettings& settings)
    : tokenizer_{Tokenizer::load(checkpoint)},
      formatter_{settings.reward_formatter.value_or(Formatter{})},
      max_tokens_{std::min(settings.reward_max_tokens.value_or(SIZE_MAX), spec.context_length)},
      reads_pairs_{spec.segment_types > 1} {
  const std::size_t fixed = tokenizer_.opening().size() + (reads_pairs_ ? 2 : 1) * tokenizer_.closing().size();
  if (max_tokens_ <= fixed) {
    throw Error{Kind::bad_input,
                "a limit of {} tokens leaves no room beside the {} special ones that the reward model always reads; "
                "raise reward_max_token_input",
                max_tokens_, fixed};
  }
}

std::vector<ClassifierInput> RewardPrompts::inputs(const Scene& scene, std::span<const std::string> candidates) const {
  std::vector<MarkedText> endings;
  for (const std::string& candidate : candidates) endings.push_back(format_turn(formatter_, scene, {true, candidate}));
  return fitted(format_transcript(formatter_, scene), std::move(endings));
}

std::vector<ClassifierInput> RewardPrompts::inputs(std::string_view prompt,
                                                   std::span<const std::string> candidates) const {
  std::vector<MarkedText> endings;
  for (const std::string& candidate : candidates) endings.push_back({{candidate, true}});
  return fitted({.messages = {{{std::string{prompt}}}}}, std::move(endings));
}

std::vector<ClassifierInput> RewardPrompts::fitted(const Transcript& context, std::vector<MarkedText> endings) const {
  const std::span<const Token> closing = tokenizer_.closing();
  if (reads_pairs_) {
    TextPiece separator;
    for (const Token token : closing) separator.text += tokenizer_.piece(token);
    for (MarkedText& ending : endings) ending.insert(ending.begin(), separator);
  }
  const ForkedTokens forked = fit_transcript(context, endings, tokenizer_, max_tokens_, closing.size());
  std::vector<ClassifierInput> all;
  for (const std::vector<Token>& ending : forked.endings) {
    std::vector<Token> tokens = forked.context;
    tokens.insert(tokens.end(), ending.begin(), ending.end());
    all.push_back({closed_input(std::move(tokens), closing, tokenizer_, max_tokens_),
                   reads_pairs_ ? forked.context.size() + closing.size() : SIZE_MAX});
  }
  return all;
}

}  // namespace slipway

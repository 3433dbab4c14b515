#include "chat/reward_prompts.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error_context.h"
#include "chat/classifier_input.h"
#include "chat/conversation_fit.h"
#include "chat/token_text.h"

namespace slipway {
namespace {

Json message_of_turn(const Turn& turn) {
  return {{"role", turn.from_bot ? "assistant" : "user"}, {"content", turn.message}};
}

Conversation conversation_of_scene(const Scene& scene) {
  Json messages = Json::array();
  for (const Turn& turn : scene.history) messages.push_back(message_of_turn(turn));
  return with_setting_as_system({.messages = std::make_shared<const Json>(std::move(messages)),
                                 .setting = {.memory = scene.memory, .prompt = scene.prompt}});
}

}  // namespace

RewardPrompts::RewardPrompts(const Checkpoint& checkpoint, const ModelSpec& spec, const ChatSettings& settings)
    : tokenizer_{Tokenizer::load(checkpoint)},
      template_{settings.reward_formatter || spec.bidirectional ? std::nullopt : ChatTemplate::load(checkpoint.files)},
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
  if (template_) {
    return within("the reward model's chat template, which a reward_formatter would replace",
                  [&] { return templated(scene, candidates); });
  }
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

std::vector<ClassifierInput> RewardPrompts::templated(const Scene& scene,
                                                      std::span<const std::string> candidates) const {
  if (candidates.empty()) return {};
  const auto encode = [this](const Conversation& context, const std::string& candidate) {
    Json messages = *context.messages;
    messages.push_back(message_of_turn({true, candidate}));
    return tokenizer_.encode(template_->render(messages, false));
  };
  const std::string& longest = *std::ranges::max_element(
      candidates, {}, [this](const std::string& text) { return tokenizer_.encode(MarkedText{{text, true}}).size(); });
  Conversation conversation = conversation_of_scene(scene);
  if (!conversation.messages->empty()) {
    conversation = fit_conversation(std::move(conversation), max_tokens_, tokenizer_,
                                    [&](const Conversation& cut) { return encode(cut, longest).size(); });
  }
  std::vector<ClassifierInput> all;
  for (const std::string& candidate : candidates) {
    // The head was trained on the token with which the template ends a reply, so the start goes.
    std::vector<Token> tokens = keep_end(tokenizer_, encode(conversation, candidate), max_tokens_);
    all.push_back({closed_input(std::move(tokens), {}, tokenizer_, max_tokens_)});
  }
  return all;
}

}  // namespace slipway

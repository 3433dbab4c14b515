#include "chat/prompt_builder.h"

#include <nlohmann/json.hpp>

#include <cctype>
#include <utility>

#include "base/error.h"
#include "chat/conversation_fit.h"
#include "chat/token_text.h"

namespace slipway {
namespace {

void refuse_template_variables(const Conversation& conversation, std::string_view why) {
  if (conversation.variables && !conversation.variables->empty()) {
    throw Error{Kind::bad_input, "this model has {} to give '{}' to; leave it out", why,
                conversation.variables->begin().key()};
  }
}

/// The format for a model that has no chat template: a line "Role: content" for each message, then "Assistant:".
MarkedText plain_transcript(const Conversation& conversation) {
  refuse_template_variables(conversation, "no chat template");
  std::string text;
  for (const Json& message : *conversation.messages) {
    std::string role = message.at("role");
    role[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(role[0])));
    text += fmt::format("{}: {}\n", role, message_text(message));
  }
  if (conversation.add_generation_prompt) text += "Assistant:";
  return {{.text = std::move(text), .literal = true}};
}

}  // namespace

PromptBuilder::PromptBuilder(const Checkpoint& checkpoint, std::optional<Formatter> formatter)
    : tokenizer_{Tokenizer::load(checkpoint)},
      formatter_{std::move(formatter)},
      template_{formatter_ ? std::nullopt : ChatTemplate::load(checkpoint.files)} {}

Prompt PromptBuilder::from_text(std::string_view text, TokenLimit limit) const {
  return {.tokens = keep_end(tokenizer_, tokenizer_.with_special_tokens(tokenizer_.encode(text)), limit),
          .subject = std::string{text}};
}

Prompt PromptBuilder::from_tokens(std::vector<Token> tokens, TokenLimit limit) const {
  std::string text = prompt_text(tokenizer_, tokens);
  return {.tokens = keep_end(tokenizer_, std::move(tokens), limit), .subject = std::move(text)};
}

Prompt PromptBuilder::from_conversation(const Conversation& conversation, TokenLimit limit) const {
  Prompt prompt{.drops_first_space = !template_ || tokenizer_.strips_leading_space()};
  Scene scene = scene_of(conversation);
  if (formatter_) {
    prompt.tokens = encode_scene(formatter_for(conversation), scene, tokenizer_, limit);
  } else {
    prompt.tokens = keep_end(tokenizer_, encode(for_template(conversation, limit)), limit);
    if (!template_) prompt.turn_ends = {"\nUser:", "\nAssistant:", "\nSystem:"};
  }
  prompt.subject = std::move(scene);
  return prompt;
}

std::string PromptBuilder::text(const Conversation& conversation, TokenLimit limit) const {
  const Conversation shown = formatter_ ? conversation : for_template(conversation, limit);
  if (limit && from_conversation(shown).tokens.size() > *limit) {
    return prompt_text(tokenizer_, from_conversation(conversation, limit).tokens);
  }
  return joined(formatter_ ? format_scene(formatter_for(shown), scene_of(shown)) : render(shown));
}

Conversation PromptBuilder::for_template(const Conversation& conversation, TokenLimit limit) const {
  Conversation whole = with_setting_as_system(conversation);
  if (!limit) return whole;
  return fit_conversation(std::move(whole), *limit, tokenizer_, [this](Conversation cut) {
    // A transcript is only measured here, on behalf of an engine that has a template of its own.
    if (!template_) cut.variables = nullptr;
    return encode(cut).size();
  });
}

Formatter PromptBuilder::formatter_for(const Conversation& conversation) const {
  refuse_template_variables(conversation, "a formatter, and no chat template");
  Formatter formatter = *formatter_;
  if (!conversation.add_generation_prompt) formatter.response_template.clear();
  return formatter;
}

MarkedText PromptBuilder::render(const Conversation& conversation) const {
  if (!template_) return plain_transcript(conversation);
  return template_->render(*conversation.messages, conversation.add_generation_prompt, conversation.variables.get());
}

std::vector<Token> PromptBuilder::encode(const Conversation& conversation) const {
  std::vector<Token> tokens = tokenizer_.encode(render(conversation));
  return template_ ? tokens : tokenizer_.with_special_tokens(std::move(tokens));
}

}  // namespace slipway

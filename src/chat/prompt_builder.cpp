#include "chat/prompt_builder.h"

#include <nlohmann/json.hpp>

#include <cctype>
#include <utility>

#include "base/error.h"

namespace slipway {

MarkedText plain_transcript(const Conversation& conversation) {
  if (conversation.variables && !conversation.variables->empty()) {
    throw Error{Kind::bad_input, "this model has no chat template to give '{}' to; leave it out",
                conversation.variables->begin().key()};
  }
  std::string text;
  for (const Json& message : *conversation.messages) {
    std::string role = message.at("role");
    role[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(role[0])));
    const auto content = message.find("content");
    const bool has_text = content != message.end() && content->is_string();
    text += fmt::format("{}: {}\n", role, has_text ? content->get<std::string>() : "");
  }
  if (conversation.add_generation_prompt) text += "Assistant:";
  return {{.text = std::move(text), .literal = true}};
}

PromptBuilder::PromptBuilder(const Checkpoint& checkpoint)
    : tokenizer_{Tokenizer::load(checkpoint)}, template_{ChatTemplate::load(checkpoint.files)} {}

Prompt PromptBuilder::from_text(std::string_view text) const {
  return {.tokens = tokenizer_.with_special_tokens(tokenizer_.encode(text))};
}

Prompt PromptBuilder::from_conversation(const Conversation& conversation) const {
  std::vector<Token> tokens = tokenizer_.encode(render(conversation));
  if (template_) return {.tokens = std::move(tokens), .drops_first_space = tokenizer_.strips_leading_space()};
  return {.tokens = tokenizer_.with_special_tokens(std::move(tokens)),
          .turn_ends = {"\nUser:", "\nAssistant:", "\nSystem:"},
          .drops_first_space = true};
}

MarkedText PromptBuilder::render(const Conversation& conversation) const {
  if (!template_) return plain_transcript(conversation);
  return template_->render(*conversation.messages, conversation.add_generation_prompt, conversation.variables.get());
}

}  // namespace slipway

#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/json.h"
#include "chat/request.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace slipway {

struct Conversation {
  /// An array of objects, each with a string `role` and a `content` that is a string, null or absent.
  std::shared_ptr<const Json> messages;
  /// Null, or an object of further variables for the chat template, such as `tools`.
  std::shared_ptr<const Json> variables;
  bool add_generation_prompt = true;
};

/// The format for a model that has no chat template: a line "Role: content" for each message, then "Assistant:".
MarkedText plain_transcript(const Conversation& conversation);

/// Makes a model's prompts. Safe to use from many threads.
class PromptBuilder {
 public:
  explicit PromptBuilder(const Checkpoint& checkpoint);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_template() const { return template_.has_value(); }

  /// Special tokens' spellings are parsed, and BOS is added if the tokenizer calls for it and it is not there.
  Prompt from_text(std::string_view text) const;

  /// Messages stay text. As in transformers, a template alone decides on BOS, so there are never two.
  Prompt from_conversation(const Conversation& conversation) const;

  MarkedText render(const Conversation& conversation) const;

 private:
  Tokenizer tokenizer_;
  std::optional<ChatTemplate> template_;
};

}  // namespace slipway

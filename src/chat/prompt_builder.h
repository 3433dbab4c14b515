#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.h"
#include "chat/formatter.h"
#include "chat/request.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace slipway {

/// The most tokens that a prompt may keep. Absent, nothing is cut.
using TokenLimit = std::optional<std::size_t>;

/// Makes a model's prompts. Safe to use from many threads.
class PromptBuilder {
 public:
  /// A formatter takes the place of the model's chat template.
  explicit PromptBuilder(const Checkpoint& checkpoint, std::optional<Formatter> formatter = {});

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_template() const { return template_.has_value(); }

  /// Special tokens' spellings are parsed, and BOS is added if the tokenizer calls for it and it is not there. A prompt
  /// over the limit loses its start, but not its BOS.
  Prompt from_text(std::string_view text, TokenLimit limit = {}) const;
  /// The same, but nothing is added.
  Prompt from_tokens(std::vector<Token> tokens, TokenLimit limit = {}) const;

  /// Messages stay text. As in transformers, a template alone decides on BOS, so there are never two.
  Prompt from_conversation(const Conversation& conversation, TokenLimit limit = {}) const;

  /// That prompt as text.
  std::string text(const Conversation& conversation, TokenLimit limit) const;

  /// The conversation as a chat template is given it: cut as fit_conversation() does, with no memory or prompt apart.
  Conversation for_template(const Conversation& conversation, TokenLimit limit) const;

 private:
  Formatter formatter_for(const Conversation& conversation) const;
  MarkedText render(const Conversation& conversation) const;
  std::vector<Token> encode(const Conversation& conversation) const;

  Tokenizer tokenizer_;
  std::optional<Formatter> formatter_;
  std::optional<ChatTemplate> template_;
};

}  // namespace slipway

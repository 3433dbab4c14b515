#pragma once

#include <functional>

#include "chat/conversation.h"
#include "text/tokenizer.h"

namespace slipway {

/// The number of tokens in a conversation's prompt.
using PromptLength = std::function<std::size_t(const Conversation&)>;

/// Cuts messages, never what a chat template writes around them, until the prompt has at most `max_tokens`:
///
/// 1. The opening system messages lose their end, down to half of `max_tokens`.
/// 2. The oldest messages go whole. What is left starts with a user's, as templates demand.
/// 3. The user's last message, and any after it, lose their start.
///
/// If the template's own text leaves no room, the third step is left out and the result is still too long.
Conversation fit_conversation(Conversation conversation, std::size_t max_tokens, const Tokenizer& tokenizer,
                              const PromptLength& length);

}  // namespace slipway

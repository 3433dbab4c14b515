#pragma once

#include "base/field.h"
#include "chat/conversation.h"

namespace slipway {

/// Reads `messages`, `tools`, `add_generation_prompt`, `chat_template_kwargs`, the two names, `memory` and `prompt`.
Conversation read_conversation(const Field& body);

}  // namespace slipway

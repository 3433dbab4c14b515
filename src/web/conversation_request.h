#pragma once

#include "base/field.h"
#include "chat/prompt_builder.h"

namespace slipway {

/// Reads `messages`, `tools`, `add_generation_prompt` and `chat_template_kwargs`.
Conversation read_conversation(const Field& body);

}  // namespace slipway

#pragma once

#include "base/field.h"
#include "chat/prompt_builder.h"
#include "chat/request.h"

namespace slipway {

enum class Protocol { completion, chat };

struct OpenAiRequest {
  Protocol protocol = Protocol::completion;
  CompletionRequest completion;
  bool stream = false;
  bool stream_usage = false;
};

/// Throws bad_input, naming the field, for a wrong type, a value out of range, or what cannot be honoured.
OpenAiRequest read_openai_request(Protocol protocol, const Field& body, const PromptBuilder& prompts);

}  // namespace slipway

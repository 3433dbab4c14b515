#pragma once

#include "base/field.h"
#include "chat/request.h"
#include "web/generation_fields.h"
#include "web/served_model.h"

namespace slipway {

struct OpenAiRequest {
  Protocol protocol = Protocol::completion;
  CompletionRequest completion;
  bool stream = false;
  bool stream_usage = false;
};

/// All but the prompts. Like the next, it throws bad_input, naming the field, for a wrong type or range.
OpenAiRequest read_openai_settings(Protocol protocol, const Field& body, const ServedModel& model);

void add_prompts(OpenAiRequest& request, const Field& body, const ServedModel& model);

}  // namespace slipway

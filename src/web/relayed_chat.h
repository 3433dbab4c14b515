#pragma once

#include <memory>

#include "web/http.h"
#include "web/metrics.h"
#include "web/openai_request.h"

namespace slipway {

/// Hands a chat to an outside engine's own chat route, and its reply back, for what only that route does: it alone
/// reads tool calls out of the model's text. The engine's template writes the prompt, and nothing is ranked.
HttpResponse relayed_chat_response(const OpenAiRequest& request, const Field& body, const ServedModel& model,
                                   const HttpRequest& http, const std::shared_ptr<RequestRecord>& record);

}  // namespace slipway

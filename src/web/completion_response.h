#pragma once

#include <functional>
#include <memory>

#include "web/http.h"
#include "web/metrics.h"
#include "web/openai_request.h"

namespace slipway {

/// Generates the reply, whole or as a stream, for as long as the client stays. A request that the generator refuses
/// throws, so that even a streaming client gets the proper status.
HttpResponse completion_response(OpenAiRequest request, const ServedModel& model, const HttpRequest& http,
                                 const std::shared_ptr<RequestRecord>& record);

/// The server-sent events that `send_events` writes, then one for the error if it throws.
HttpResponse event_response(std::function<void(const HttpResponse::Send&)> send_events,
                            const std::shared_ptr<RequestRecord>& record);

}  // namespace slipway

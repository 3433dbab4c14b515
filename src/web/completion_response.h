#pragma once

#include <memory>
#include <string>

#include "chat/generator.h"
#include "web/http.h"
#include "web/metrics.h"
#include "web/openai_request.h"

namespace slipway {

/// Generates the reply, whole or as a stream, for as long as the client stays. A request that the generator refuses
/// throws, so that even a streaming client gets the proper status.
HttpResponse completion_response(OpenAiRequest request, const std::string& model_name, Generator& generator,
                                 const HttpRequest& http, const std::shared_ptr<RequestRecord>& record);

}  // namespace slipway

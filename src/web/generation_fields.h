#pragma once

#include "base/field.h"
#include "web/served_model.h"

namespace slipway {

enum class Protocol { completion, chat };

/// The fields for sampling, length, stops and format, with the model's defaults for those that are left out.
GenerationOptions read_generation_options(Protocol protocol, const Field& body, const GenerationParams& defaults);

/// `max_input_tokens`, or the model's. One that would fill the context is lowered to leave room for the reply.
TokenLimit read_input_limit(const Field& body, const GenerationOptions& options, const ServedModel& model);

/// Whether it has any `tools`.
bool offers_tools(const Field& body);

}  // namespace slipway

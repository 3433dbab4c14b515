#pragma once

#include "base/field.h"

namespace slipway {

/// What only some routes and engines do.
struct Honoured {
  bool memory = false;
  bool tools = false;
  bool response_format = false;
};

/// Throws bad_input if the request asks, in OpenAI's, vLLM's or llama-server's words, for something that would change
/// the reply and that the engine does not do.
void refuse_unsupported_fields(const Field& body, const Honoured& honoured);

}  // namespace slipway

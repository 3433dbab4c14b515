#pragma once

#include <vector>

#include "base/json.h"
#include "chat/remote/engine_facts.h"
#include "chat/request.h"

/// Writes what an outside engine is sent, so that it samples as the built-in one does whatever its own defaults are.
namespace slipway {

/// The model, sampling and length, which both routes take. `first_candidate` moves the seed on.
Json engine_sampling_fields(const EngineFacts& facts, const GenerationOptions& options, std::size_t first_candidate);

/// The special tokens that end a reply: the model's end tokens, and those whose spelling is a stop string.
std::vector<Token> ending_tokens(const Tokenizer& tokenizer, const GenerationOptions& options);

/// The other fields of a streamed request to /v1/completions, but for `n`. Most stop strings are left to the caller.
Json engine_completion_fields(const EngineFacts& facts, const Tokenizer& tokenizer, const Prompt& prompt,
                              const GenerationOptions& options);

}  // namespace slipway

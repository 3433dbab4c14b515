#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/field.h"
#include "chat/reply.h"

/// Reads what an outside engine sends. What is malformed there is the environment's fault, never the client's.
namespace slipway {

/// What an HTTP status other than success means for our own client.
Error engine_refusal(int status, std::string_view body);

/// An event's data, or a whole reply. Throws the error that it reports, if it does.
Field read_engine_document(std::string_view text);

std::optional<Usage> reported_usage(const Field& document);

struct EnginePart {
  Choice choice;
  /// All the tokens of this choice so far, if the engine says. Some of them may have had no part of their own.
  std::optional<std::size_t> generated_tokens;
};

/// The choices in a document from /v1/completions, which was asked for `choices` of them, each token with at most
/// `likeliest` others.
std::vector<EnginePart> read_engine_parts(const Field& document, std::size_t choices, std::size_t likeliest);

}  // namespace slipway

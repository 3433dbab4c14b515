#pragma once

#include <expected>
#include <span>
#include <string>

#include "measure/passages.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// Reads the sections and the built-in conversations with each model's own tokenizer and chat template. Gives the
/// tokens if both read them alike and would write and end a reply alike, and otherwise a sentence on how they differ.
std::expected<Corpus, std::string> read_alike(const Checkpoint& source, const Checkpoint& artifact,
                                              std::span<const std::string> sections);

}  // namespace slipway

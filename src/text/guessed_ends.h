#pragma once

#include <span>
#include <vector>

#include "tensor/checkpoint.h"
#include "text/token.h"

// An end token is guessed if a reader chose it by its spelling alone. generation_config.json lists these a second time.
namespace slipway {

/// `files` must have a generation_config.json.
void mark_guessed_end_tokens(SideFiles& files, std::span<const Token> tokens);

std::vector<Token> guessed_end_tokens(const SideFiles& files);

}  // namespace slipway

#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace slipway {

/// Common words, each with a space in front, which most tokenizers keep as one token.
std::span<const std::string_view> filler_words();

/// The `index`th prompt of a run, as `length` choices among `choices` words or tokens. A run's prompts differ as early
/// as they can, and runs differ by their seed, so that a server's prefix cache does not flatter it.
std::vector<std::size_t> draw_prompt(std::uint64_t seed, std::size_t index, std::size_t length, std::size_t choices);

}  // namespace slipway

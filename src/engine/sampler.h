#pragma once

#include <span>
#include <vector>

#include "engine/sampling_options.h"

namespace slipway {

/// Picks the token that follows `generated`. The same arguments always give the same token, and the random draw is a
/// function of the seed, the candidate and the step alone. Throws if the logits hold NaN or infinity.
Token sample(std::span<const float> logits, const SamplingOptions& options, std::size_t candidate,
             std::span<const Token> generated);

/// The indices of the `count` highest values, highest first. Of equal values the lowest index comes first.
std::vector<Token> highest(std::span<const float> values, std::size_t count);

}  // namespace slipway

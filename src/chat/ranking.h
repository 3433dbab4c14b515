#pragma once

#include <span>
#include <vector>

#include "chat/reply.h"

namespace slipway {

/// The rewards where there is no reward model. They are a weak guide, since they favour the predictable.
std::vector<double> mean_logprobs(std::span<const Choice> candidates);

/// The `count` candidates with the highest rewards, best first. Of two equals, the earlier wins.
std::vector<Choice> best_of(std::vector<Choice> candidates, std::span<const double> rewards, std::size_t count);

}  // namespace slipway

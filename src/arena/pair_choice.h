#pragma once

#include <random>
#include <span>
#include <utility>

#include "arena/ratings.h"

namespace slipway {

/// Draws two positions in `models`, of which there are at least two, with a chance in proportion to the worth of their
/// battle. Always taking the best pair would tell a voter who is who.
std::pair<std::size_t, std::size_t> choose_pair(const Ratings& ratings, std::span<const std::size_t> models,
                                                std::mt19937_64& random);

}  // namespace slipway

#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "text/token.h"

namespace slipway {

/// Applied in this order: bias and penalties, temperature, top_k, top_p, min_p.
struct SamplingOptions {
  float temperature = 1;  ///< 0 takes the likeliest token.
  std::size_t top_k = 0;  ///< 0 keeps all.
  float top_p = 1;
  float min_p = 0;
  float presence_penalty = 0;  ///< Both penalties count generated tokens only, as OpenAI's do.
  float frequency_penalty = 0;
  std::vector<std::pair<Token, float>> logit_bias;
  std::uint64_t seed = 0;
};

}  // namespace slipway

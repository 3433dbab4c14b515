#pragma once

#include <cstdint>

namespace slipway {

/// How a battle between the models on sides A and B ended.
enum class Outcome : std::uint8_t { model_a, model_b, tie };

}  // namespace slipway

#pragma once

#include <cstddef>

namespace slipway::kernels {

/// The stored forms that products read without decoding them first. Those after q8_0 are called narrow.
enum class WeightFormat { f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, q5_1, q4_k, q5_k, q6_k };

constexpr bool is_narrow(WeightFormat format) { return format > WeightFormat::q8_0; }

/// A matrix product is computed for this many outputs at a time.
inline constexpr std::size_t group_outputs = 64;

}  // namespace slipway::kernels

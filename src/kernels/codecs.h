#pragma once

#include <cstddef>
#include <span>

/// Conversions between f32 and stored forms. The two spans of a call hold the same number of values, the bytes need no
/// alignment, and every SIMD target gives the same bits.
namespace slipway::kernels {

/// A Q8_0 block is an f16 scale followed by 32 signed codes.
inline constexpr std::size_t q8_block_values = 32;
inline constexpr std::size_t q8_block_bytes = 34;

void decode_f16(std::span<const std::byte> in, std::span<float> out);
void decode_bf16(std::span<const std::byte> in, std::span<float> out);
void decode_q8_0(std::span<const std::byte> in, std::span<float> out);

/// These two round to nearest, ties to even, as PyTorch does.
void encode_f16(std::span<const float> in, std::span<std::byte> out);
void encode_bf16(std::span<const float> in, std::span<std::byte> out);

/// Gives the bytes that ggml's reference quantizer gives. The values must be finite.
void encode_q8_0(std::span<const float> in, std::span<std::byte> out);

/// The largest absolute value, or NaN if there is a NaN.
float max_magnitude(std::span<const float> values);

}  // namespace slipway::kernels

#pragma once

#include <cstddef>
#include <span>

/// Conversions between f32 and the blocks of block_layouts.h. The two spans of a call hold the same whole number of
/// blocks, the bytes need no alignment, and every SIMD target gives the same bits.
namespace slipway::kernels {

/// These give the bits that ggml gives.
void decode_q4_0(std::span<const std::byte> in, std::span<float> out);
void decode_q4_1(std::span<const std::byte> in, std::span<float> out);
void decode_q5_0(std::span<const std::byte> in, std::span<float> out);
void decode_q5_1(std::span<const std::byte> in, std::span<float> out);
void decode_q2_k(std::span<const std::byte> in, std::span<float> out);
void decode_q3_k(std::span<const std::byte> in, std::span<float> out);
void decode_q4_k(std::span<const std::byte> in, std::span<float> out);
void decode_q5_k(std::span<const std::byte> in, std::span<float> out);
void decode_q6_k(std::span<const std::byte> in, std::span<float> out);

/// These search for scales of low squared error, and so do not give ggml's bytes. The values must be finite, and are
/// clipped where an f16 scale cannot reach them.
void encode_q4_0(std::span<const float> in, std::span<std::byte> out);
void encode_q5_0(std::span<const float> in, std::span<std::byte> out);
void encode_q5_1(std::span<const float> in, std::span<std::byte> out);
void encode_q4_k(std::span<const float> in, std::span<std::byte> out);
void encode_q5_k(std::span<const float> in, std::span<std::byte> out);
void encode_q6_k(std::span<const float> in, std::span<std::byte> out);

/// One block, in which the squared error of each value counts `importance` times, from 1 to 10^4.
void encode_weighted_q6_k(std::span<const float> in, std::span<const float> importance, std::span<std::byte> out);

}  // namespace slipway::kernels

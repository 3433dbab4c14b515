#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "kernels/deviation.h"

/// Quantizers whose scales are kept apart from their codes. Each fills `codes` and one scale for each group of
/// `values`, and returns how far decoding would move them. Every SIMD target gives the same bits. A group whose largest
/// magnitude cannot be stored, such as NaN, gets that as its scale, and the other results are then void.
namespace slipway::kernels {

/// An int8 code stands for code * scale * this, multiplied in that order.
inline constexpr float int8_step = 1.0F / 127;
/// LLM.int8 passes through f16, in which this magnitude becomes infinite.
inline constexpr float int8_overflow = 65520;

/// LLM.int8, as bitsandbytes computes it on a CPU. The groups are `scales.size()` rows of one length.
Deviation encode_int8_rows(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales);

/// compressed-tensors rounds each scale and each quotient to the type that the weights have.
enum class Arithmetic { f32, f16, bf16 };

/// E4M3 with a scale for each row, as compressed-tensors computes it.
Deviation encode_e4m3_rows(Arithmetic arithmetic, std::span<const float> values, std::span<std::byte> codes,
                           std::span<float> scales);

inline constexpr std::size_t nf4_block_values = 64;

/// The NormalFloat levels of the QLoRA paper: quantiles of a normal distribution, with an exact zero.
inline constexpr std::array<float, 16> nf4_levels{
    -1.0F,      -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1.0F};

/// NF4, as bitsandbytes computes it on a CPU. The groups are blocks, of which the last may be short. A byte holds two
/// codes, the first in its high half.
Deviation encode_nf4(std::span<const float> values, std::span<std::byte> codes, std::span<float> scales);

}  // namespace slipway::kernels

#pragma once

#include <cstddef>
#include <span>

/// The blocks of ONNX Runtime's MatMulNBits, with 4 or 8 bits and no zero points: a value is (code - 2^(bits - 1)) *
/// scale. Values must be finite and whole blocks, and every SIMD target gives the same bits.
namespace slipway::kernels {

inline constexpr std::size_t nbits_block_values = 32;

/// A scale for each block, which may be negative. At 4 bits, `importance` says how much a squared error counts in each
/// column of the values' rows, above 0 and up to 1. If it is empty, all columns count alike.
void choose_nbits_scales(std::span<const float> values, std::span<const float> importance, std::size_t bits,
                         std::span<float> scales);

/// The nearest codes, with neighbours packed from the low bits up, and in `restored` the values that they stand for.
void encode_nbits(std::span<const float> values, std::size_t bits, std::span<const float> scales,
                  std::span<std::byte> codes, std::span<float> restored);

}  // namespace slipway::kernels

#include "kernels/matmul_q8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_q8.cpp"
#include <hwy/foreach_target.h>

#include "kernels/activation_blocks-inl.h"
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
#include "kernels/q8_pairs-inl.h"
#else
#include "kernels/q8_tiles-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
namespace product = q8_pairs;
#else
namespace product = q8_tiles;
#endif
using product::Block;

std::size_t quantized_row_bytes(std::size_t inputs) { return inputs / q8_block_values * sizeof(Block); }

void quantize_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                   std::byte* operand) {
  round_to_blocks<Block>(values, first_row, first_input, inputs, operand);
}

void multiply_q8(const std::byte* operand, std::size_t first_row, std::span<const Q8Group> group,
                 std::span<float> out) {
  product::multiply_blocks(reinterpret_cast<const Block*>(operand) + first_row * group.size(), group, out);
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(quantized_row_bytes);
HWY_EXPORT(quantize_rows);
HWY_EXPORT(multiply_q8);

std::size_t quantized_row_bytes(std::size_t inputs) { return HWY_DYNAMIC_DISPATCH(quantized_row_bytes)(inputs); }

void quantize_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                   std::byte* operand) {
  HWY_DYNAMIC_DISPATCH(quantize_rows)(values, first_row, first_input, inputs, operand);
}

void multiply_q8(const std::byte* operand, std::size_t first_row, std::span<const Q8Group> group,
                 std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(multiply_q8)(operand, first_row, group, out);
}

}  // namespace slipway::kernels
#endif

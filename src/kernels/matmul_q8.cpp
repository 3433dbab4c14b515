#include "kernels/matmul_q8.h"

#include <algorithm>
#include <cstring>

#include "kernels/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_q8.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

constexpr std::size_t quads = q8_block_values / 4;
constexpr std::size_t block_vectors = q8_block_values / lanes;

/// 32 activations. An operand holds them as [row / row_alignment][block][row % row_alignment].
struct Block {
  InputQuad codes[quads];
  float scale;
  std::int32_t correction;  ///< Takes out what the 128 added to each weight puts into a dot product.
};

std::size_t quantized_row_bytes(std::size_t inputs) { return inputs / q8_block_values * sizeof(Block); }

HWY_INLINE void quantize_block(const float* values, Block& block) {
  Floats loaded[block_vectors];
  Ints largest = hn::Zero(di);
  SLIPWAY_UNROLL for (std::size_t v = 0; v < block_vectors; ++v) {
    loaded[v] = hn::LoadU(df, values + v * lanes);
    largest = hn::Max(largest, magnitude_bits(loaded[v]));
  }
  // The floor keeps the inverse finite.
  largest = hn::Max(hn::MaxOfLanes(di, largest), magnitude_bits(hn::Set(df, 0x1p-64F)));
  block.scale = hn::GetLane(hn::BitCast(df, largest)) * (1.0F / 127);
  const Floats inverse = hn::Set(df, 1 / block.scale);
  Ints sum = hn::Zero(di);
  SLIPWAY_UNROLL for (std::size_t v = 0; v < block_vectors; ++v) {
    const Ints codes = hn::NearestInt(hn::Mul(loaded[v], inverse));
    sum = hn::Add(sum, codes);
    store_quads(codes, block.codes + v * lanes / 4);
  }
  block.correction = hn::GetLane(hn::ShiftLeft<7>(hn::Neg(hn::SumOfLanes(di, sum))));
}

void quantize_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                   std::byte* operand) {
  for (std::size_t r = 0; r < values.rows; ++r) {
    const std::size_t row = first_row + r;
    const std::size_t first_block = (row / row_alignment * inputs + first_input) / q8_block_values;
    Block* block = reinterpret_cast<Block*>(operand) + first_block * row_alignment + row % row_alignment;
    for (std::size_t i = 0; i < values.columns; i += q8_block_values, block += row_alignment) {
      quantize_block(&values.row(r)[i], *block);
    }
  }
}

/// Adds one block's share to a register tile of results. Those stay in memory, which leaves the registers to the dots.
template <std::size_t Rows, std::size_t Vectors>
HWY_INLINE void add_block(const Block* HWY_RESTRICT rows, const Q8Group& weights, std::size_t column,
                          float* HWY_RESTRICT out) {
  Ints dots[Rows][Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) HWY_ATTR { dots[r][v] = hn::Set(di, rows[r].correction); });
  SLIPWAY_UNROLL for (std::size_t quad = 0; quad < quads; ++quad) {
    WeightQuads right[Vectors];
    SLIPWAY_UNROLL for (std::size_t v = 0; v < Vectors; ++v) right[v] =
        load_quads(weights.codes[quad][column + v * lanes]);
    for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v)
                                HWY_ATTR { dots[r][v] = add_dot(dots[r][v], right[v], spread(rows[r].codes[quad])); });
  }
  Floats scales[Vectors];
  SLIPWAY_UNROLL for (std::size_t v = 0; v < Vectors; ++v) scales[v] =
      from_f16(hn::Load(du16, weights.scales + column + v * lanes));
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) HWY_ATTR {
    float* sum = out + r * group_outputs + column + v * lanes;
    const Floats scale = hn::Mul(scales[v], hn::Set(df, rows[r].scale));
    hn::Store(hn::MulAdd(hn::ConvertTo(df, dots[r][v]), scale, hn::Load(df, sum)), df, sum);
  });
}

template <std::size_t Rows>
HWY_NOINLINE void multiply_tile(const Block* rows, const Q8Group* group, std::size_t blocks, float* out) {
  constexpr std::size_t vectors = tile_vectors;
  for (std::size_t block = 0; block < blocks; ++block) {
    for (std::size_t column = 0; column < group_outputs; column += vectors * lanes) {
      add_block<Rows, vectors>(rows + block * row_alignment, group[block], column, out);
    }
  }
}

void multiply_q8(const std::byte* operand, std::size_t first_row, std::size_t inputs, const Q8Group* group,
                 std::span<float> out) {
  std::ranges::fill(out, 0.0F);
  const std::size_t blocks = inputs / q8_block_values;
  const std::size_t rows = out.size() / group_outputs;
  for (std::size_t row = 0; row < rows; row += row_alignment) {
    const Block* tile = reinterpret_cast<const Block*>(operand) + (first_row + row) * blocks;
    with_constant<row_alignment>(
        rows - row, [&]<std::size_t Rows>() { multiply_tile<Rows>(tile, group, blocks, &out[row * group_outputs]); });
  }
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

void multiply_q8(const std::byte* operand, std::size_t first_row, std::size_t inputs, const Q8Group* group,
                 std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(multiply_q8)(operand, first_row, inputs, group, out);
}

}  // namespace slipway::kernels
#endif

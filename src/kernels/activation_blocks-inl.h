// Rounds activations to blocks of 32 int8 codes with a scale, in whichever layout a product wants.
#if defined(SLIPWAY_KERNELS_ACTIVATION_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_ACTIVATION_BLOCKS_INL_H
#undef SLIPWAY_KERNELS_ACTIVATION_BLOCKS_INL_H
#else
#define SLIPWAY_KERNELS_ACTIVATION_BLOCKS_INL_H
#endif

#include <algorithm>

#include "kernels/matmul.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {

inline constexpr std::size_t block_vectors = q8_block_values / lanes;

/// Lane i of the result combines all the lanes of `vector(first + i)`. A few operations per vector, where reducing each
/// by itself takes eight.
template <std::size_t Count, typename Vector, typename Combine>
HWY_INLINE Ints reduce_each(std::size_t first, const Vector& vector, const Combine& combine) {
  if constexpr (Count == 1) {
    return vector(first);
  } else {
    const Ints low = reduce_each<Count / 2>(first, vector, combine);
    const Ints high = reduce_each<Count / 2>(first + Count / 2, vector, combine);
    return combine(hn::ConcatEven(di, high, low), hn::ConcatOdd(di, high, low));
  }
}

/// As many blocks as a vector has lanes.
template <typename Block>
HWY_NOINLINE void quantize_blocks(const float* const* values, Block* const* blocks) {
  const auto magnitudes = [&](std::size_t i) SLIPWAY_INLINE {
    Ints largest = magnitude_bits(hn::LoadU(df, values[i]));
    SLIPWAY_UNROLL for (std::size_t v = 1; v < block_vectors; ++v) {
      largest = hn::Max(largest, magnitude_bits(hn::LoadU(df, values[i] + v * lanes)));
    }
    return largest;
  };
  const Ints largest = reduce_each<lanes>(0, magnitudes, [](Ints a, Ints b) SLIPWAY_INLINE { return hn::Max(a, b); });
  // The floor keeps the inverse finite.
  const Floats floored = hn::BitCast(df, hn::Max(largest, magnitude_bits(hn::Set(df, 0x1p-64F))));
  const Floats scale = hn::Mul(floored, hn::Set(df, 1.0F / 127));
  HWY_ALIGN float scales[lanes];
  HWY_ALIGN float inverses[lanes];
  hn::Store(scale, df, scales);
  hn::Store(hn::Div(hn::Set(df, 1), scale), df, inverses);

  HWY_ALIGN std::int32_t sums[2][lanes];
  SLIPWAY_UNROLL for (std::size_t half = 0; half < 2; ++half) {
    const auto store_codes = [&](std::size_t i) SLIPWAY_INLINE {
      Ints sum = hn::Zero(di);
      SLIPWAY_UNROLL for (std::size_t v = 0; v < block_vectors / 2; ++v) {
        const std::size_t first = (half * block_vectors / 2 + v) * lanes;
        const Ints codes = nearest_int(hn::Mul(hn::LoadU(df, values[i] + first), hn::Set(df, inverses[i])));
        sum = hn::Add(sum, codes);
        blocks[i]->put_codes(first, codes);
      }
      return sum;
    };
    const auto add = [](Ints a, Ints b) SLIPWAY_INLINE { return hn::Add(a, b); };
    hn::Store(reduce_each<lanes>(0, store_codes, add), di, sums[half]);
  }
  SLIPWAY_UNROLL for (std::size_t i = 0; i < lanes; ++i) blocks[i]->put_scale(scales[i], sums[0][i], sums[1][i]);
}

/// An operand holds its blocks as [row / row_alignment][block][row % row_alignment]. A Block takes a vector of codes
/// through put_codes(), and through put_scale() its scale and the sums of the codes in its two halves.
template <typename Block>
void round_to_blocks(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                     std::byte* operand) {
  const float* sources[lanes];
  Block* targets[lanes];
  std::size_t count = 0;
  for (std::size_t r = 0; r < values.rows; ++r) {
    const std::size_t row = first_row + r;
    const std::size_t first_block = (row / row_alignment * inputs + first_input) / q8_block_values;
    Block* block = reinterpret_cast<Block*>(operand) + first_block * row_alignment + row % row_alignment;
    for (std::size_t i = 0; i < values.columns; i += q8_block_values, block += row_alignment) {
      sources[count] = &values.row(r)[i];
      targets[count] = block;
      count = (count + 1) % lanes;
      if (count == 0) quantize_blocks(sources, targets);
    }
  }
  if (count == 0) return;
  std::fill(sources + count, sources + lanes, sources[0]);
  Block spare;
  std::fill(targets + count, targets + lanes, &spare);
  quantize_blocks(sources, targets);
}

}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

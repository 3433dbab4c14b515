// The Q8_0 product in register tiles, for targets with an exact dot product: VNNI's, or that of widened values.
#if defined(SLIPWAY_KERNELS_Q8_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_Q8_TILES_INL_H
#undef SLIPWAY_KERNELS_Q8_TILES_INL_H
#else
#define SLIPWAY_KERNELS_Q8_TILES_INL_H
#endif

#include <algorithm>
#include <bit>

#include "kernels/dot-inl.h"
#include "kernels/matmul.h"
#include "kernels/read_ahead.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE::q8_tiles {

inline constexpr std::size_t block_words = q8_block_values / dot_values;

/// 32 activations.
struct Block {
  std::int32_t words[block_words];
  float scale;
  std::int32_t correction;  ///< Takes out what the 128 added to each weight puts into a dot product.

  HWY_INLINE void put_codes(std::size_t first, Ints codes) { store_inputs(codes, words + first / dot_values); }
  HWY_INLINE void put_scale(float value, std::int32_t first_sum, std::int32_t second_sum) {
    scale = value;
    // The codes of NaN would overflow 32 bits. Its block's scale is NaN, so any correction will do.
    correction = static_cast<std::int32_t>(-128 * (std::int64_t{first_sum} + second_sum));
  }
};

/// Both the integer dots and the f32 sums of a tile stay in registers, so it is half the size of an f32 tile. It is
/// tall rather than wide because the weights of two vectors fit the first cache and those of four do not.
inline constexpr std::size_t q8_tile_rows = tile_rows * tile_vectors / 4;

/// Fewer rows leave room for more vectors, and so take fewer passes over the group.
constexpr std::size_t q8_tile_vectors(std::size_t rows) {
  return std::min(rows == 1 ? 8 : std::bit_floor(2 * q8_tile_rows / rows), group_outputs / lanes);
}

template <std::size_t Rows, std::size_t Vectors>
HWY_INLINE void add_block(Floats (&sums)[Rows][Vectors], const Block* rows, const Q8Group& weights,
                          std::size_t column) {
  Ints dots[Rows][Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v)
                              SLIPWAY_INLINE { dots[r][v] = hn::Set(di, rows[r].correction); });
  SLIPWAY_UNROLL for (std::size_t word = 0; word < block_words; ++word) {
    constexpr std::size_t parts = 4 / dot_values;
    Ints right[Vectors];
    for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
      if (r == 0) right[v] = load_dot_weights(weights.codes[word / parts][column + v * lanes], word % parts);
      dots[r][v] = add_dot(dots[r][v], right[v], hn::Set(di, rows[r].words[word]));
      pin(dots[r][v]);
    });
  }
  Floats scales[Vectors];
  for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
    if (r == 0) scales[v] = from_f16(hn::Load(du16, weights.scales + column + v * lanes));
    sums[r][v] = hn::MulAdd(hn::ConvertTo(df, dots[r][v]), hn::Mul(scales[v], hn::Set(df, rows[r].scale)), sums[r][v]);
  });
}

/// Rows [first_row, end_row), which are a whole number of tiles.
template <std::size_t Rows>
HWY_NOINLINE void multiply_tiles(const Block* operand, std::size_t first_row, std::size_t end_row,
                                 std::span<const Q8Group> group, float* out, ReadAhead& ahead) {
  constexpr std::size_t vectors = q8_tile_vectors(Rows);
  ReadAhead reader = ahead;  // A copy can live in registers.
  for (std::size_t column = 0; column < group_outputs; column += vectors * lanes) {
    for (std::size_t row = first_row; row < end_row; row += Rows) {
      const Block* rows = operand + (row - row % row_alignment) * group.size() + row % row_alignment;
      Floats sums[Rows][vectors];
      for_tile<Rows, vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE { sums[r][v] = hn::Zero(df); });
      for (const Q8Group& weights : group) {
        reader.step();
        add_block(sums, rows, weights, column);
        rows += row_alignment;
      }
      for_tile<Rows, vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
        hn::Store(sums[r][v], df, out + (row + r) * group_outputs + column + v * lanes);
      });
    }
  }
  ahead = reader;
}

HWY_INLINE void multiply_blocks(const Block* blocks, std::span<const Q8Group> group, std::span<float> out) {
  const std::size_t rows = out.size() / group_outputs;
  const std::size_t left = rows % q8_tile_rows;
  const auto passes = [](std::size_t tile) { return tile == 0 ? 0 : group_outputs / (q8_tile_vectors(tile) * lanes); };
  ReadAhead ahead{std::as_bytes(group), rows / q8_tile_rows * passes(q8_tile_rows) + passes(left), group.size()};
  if (rows > left) multiply_tiles<q8_tile_rows>(blocks, 0, rows - left, group, out.data(), ahead);
  if (left == 0) return;
  with_constant<q8_tile_rows - 1>(
      left, [&]<std::size_t Rows>() { multiply_tiles<Rows>(blocks, rows - left, rows, group, out.data(), ahead); });
}

}  // namespace slipway::kernels::HWY_NAMESPACE::q8_tiles
HWY_AFTER_NAMESPACE();

#endif

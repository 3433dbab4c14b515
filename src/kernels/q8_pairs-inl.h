// The Q8_0 product for AVX2, and for AVX-512 without VNNI. Their instruction for bytes multiplies unsigned by signed
// ones and adds each pair in 16 bits, which is exact if the unsigned ones are the activations' magnitudes. Of a pair's
// signs, the first is applied when the sum is widened. Where the second differs, its weight is complemented:
//
//   x0 w0 + x1 w1 = sign(x0) (|x0| w0 + |x1| ~w1) - x1
//
// So a quad of weights has four variants, and the activations choose one. With a table of them a quad takes three
// operations, where widening both sides to 16 bits takes four and the widening.
#if defined(SLIPWAY_KERNELS_Q8_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLIPWAY_KERNELS_Q8_PAIRS_INL_H
#undef SLIPWAY_KERNELS_Q8_PAIRS_INL_H
#else
#define SLIPWAY_KERNELS_Q8_PAIRS_INL_H
#endif

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/dot-inl.h"
#include "kernels/matmul.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE::q8_pairs {

inline constexpr std::size_t quads = q8_block_values / 4;
inline constexpr std::size_t vectors = group_outputs / lanes;
inline constexpr std::size_t variant_bytes = 4 * group_outputs;
inline constexpr hn::Repartition<std::int16_t, decltype(di)> pair_sums;

/// What turns a quad of stored weights, which are unsigned, into each variant.
inline constexpr std::uint32_t flips[] = {0x80808080, 0x80807F80, 0x7F808080, 0x7F807F80};

/// 32 activations.
struct Block {
  std::int32_t magnitudes[quads];
  std::int32_t signs[quads];     ///< Of each pair's first value, as 1 or -1 in 16 bits.
  std::int16_t variants[quads];  ///< Times variant_bytes.
  float scale;
  std::int32_t correction;

  HWY_INLINE void put_codes(std::size_t first, Ints codes) { store_quads(codes, magnitudes + first / 4); }

  HWY_INLINE void put_scale(float value, std::int32_t /*first_sum*/, std::int32_t /*second_sum*/) {
    const hn::FixedTag<std::int32_t, quads> d32;
    const hn::Repartition<std::int16_t, decltype(d32)> d16;
    const hn::Repartition<std::int8_t, decltype(d32)> d8;
    const hn::Half<decltype(d16)> narrow;
    const auto pairs = hn::BitCast(d16, hn::LoadU(d32, magnitudes));
    const auto first_negative = hn::ShiftRight<15>(hn::ShiftLeft<8>(pairs));
    const auto differs = hn::Xor(first_negative, hn::ShiftRight<15>(pairs));
    const auto places = hn::OddEven(hn::Set(d16, -2 * int{variant_bytes}), hn::Set(d16, -int{variant_bytes}));
    hn::StoreU(hn::BitCast(d32, hn::Abs(hn::BitCast(d8, pairs))), d32, magnitudes);
    hn::StoreU(hn::BitCast(d32, hn::Or(first_negative, hn::Set(d16, 1))), d32, signs);
    hn::StoreU(hn::DemoteTo(narrow, hn::WidenMulPairwiseAdd(d32, differs, places)), narrow, variants);
    scale = value;
    correction = hn::ReduceSum(d32, hn::WidenMulPairwiseAdd(d32, differs, hn::ShiftRight<8>(pairs)));
  }
};

HWY_INLINE Ints load_quads(const Q8Group& weights, std::size_t quad, std::size_t v) {
  return hn::BitCast(di, hn::Load(weight_bytes, weights.codes[quad][v * lanes]));
}

HWY_INLINE Ints flipped(Ints weights, std::uint32_t bits) {
  return hn::Xor(weights, hn::BitCast(di, hn::Set(du, bits)));
}

/// Every variant of one block's weights, which stays in the first cache while the rows pass.
struct Table {
  static constexpr std::size_t quad_words = std::size(flips) * group_outputs;
  HWY_ALIGN std::int32_t words[quads * quad_words];

  HWY_INLINE auto variant(std::size_t quad, std::size_t offset) const {
    const auto* bytes = reinterpret_cast<const std::byte*>(words) + offset;
    // Else the compiler adds the offset in each instruction, which costs Intel's cores an operation each time.
    asm("" : "+r"(bytes));
    const std::int32_t* chosen = reinterpret_cast<const std::int32_t*>(bytes) + quad * quad_words;
    return [chosen](std::size_t v) SLIPWAY_INLINE { return hn::Load(di, chosen + v * lanes); };
  }
};

/// Writes the variants of one quad into a table, a vector at a time.
class QuadFiller {
 public:
  static constexpr std::size_t steps = std::size(flips) * vectors;

  HWY_INLINE QuadFiller(const Q8Group& weights, std::size_t quad, Table& table)
      : from_{weights.codes[quad][0]}, to_{table.words + quad * Table::quad_words}, last_{hn::Zero(di)} {
    asm("" : "+r"(from_), "+r"(to_));  // As in Table::variant.
  }

  /// Call it for each step in order. Each variant is made from the one before, in Gray code's order, to spare
  /// registers.
  HWY_INLINE void step(std::size_t index) {
    constexpr std::size_t order[] = {0, 1, 3, 2};
    const std::size_t v = index / std::size(flips);
    const std::size_t place = index % std::size(flips);
    if (place == 0) last_ = hn::BitCast(di, hn::Load(weight_bytes, from_ + 4 * v * lanes));
    last_ = flipped(last_, flips[order[place]] ^ (place == 0 ? 0 : flips[order[place - 1]]));
    pin(last_);
    hn::Store(last_, di, to_ + order[place] * group_outputs + v * lanes);
  }

  HWY_INLINE void fill() {
    for_tile<1, steps>([&](std::size_t, std::size_t index) SLIPWAY_INLINE { step(index); });
  }

 private:
  const std::uint8_t* from_;
  std::int32_t* to_;
  Ints last_;
};

/// Adds one block of one row to its sums. `variant(quad, offset)(v)` gives the weights. A `filler`, if there is one, is
/// taken through its steps meanwhile.
template <typename Variant, typename... Filler>
HWY_INLINE void add_block(const Block& block, const Floats (&scales)[vectors], const Variant& variant, float* sums,
                          Filler&&... filler) {
  static_assert(quads * vectors == 2 * QuadFiller::steps);
  const hn::RebindToSigned<decltype(weight_bytes)> signed_bytes;
  Ints dots[vectors];
  SLIPWAY_UNROLL for (Ints& dot : dots) dot = hn::Set(di, block.correction);
  SLIPWAY_UNROLL for (std::size_t quad = 0; quad < quads; ++quad) {
    const auto magnitudes = hn::BitCast(weight_bytes, hn::Set(di, block.magnitudes[quad]));
    const auto signs = hn::BitCast(pair_sums, hn::Set(di, block.signs[quad]));
    const auto weights = variant(quad, static_cast<std::uint16_t>(block.variants[quad]));
    for_tile<1, vectors>([&](std::size_t, std::size_t v) SLIPWAY_INLINE {
      const auto pairs = hn::SatWidenMulPairwiseAdd(pair_sums, magnitudes, hn::BitCast(signed_bytes, weights(v)));
      dots[v] = hn::Add(dots[v], hn::WidenMulPairwiseAdd(di, pairs, signs));
      pin(dots[v]);
      if (v % 2 == 0) (filler.step((quad * vectors + v) / 2), ...);
    });
  }
  const Floats row_scale = hn::Set(df, block.scale);
  for_tile<1, vectors>([&](std::size_t, std::size_t v) SLIPWAY_INLINE {
    const Floats sum = hn::Load(df, sums + v * lanes);
    hn::Store(hn::MulAdd(hn::ConvertTo(df, dots[v]), hn::Mul(scales[v], row_scale), sum), df, sums + v * lanes);
  });
}

HWY_INLINE void load_scales(const Q8Group& weights, Floats (&scales)[vectors]) {
  SLIPWAY_UNROLL for (std::size_t v = 0; v < vectors; ++v) scales[v] =
      from_f16(hn::Load(du16, weights.scales + v * lanes));
}

/// Asks for one of so many parts of the weights that come two blocks after these.
template <std::size_t Parts>
HWY_INLINE void fetch_ahead(const Q8Group* weights, std::size_t part) {
  constexpr std::size_t bytes = sizeof(Q8Group) / Parts;
  const auto* first = reinterpret_cast<const std::byte*>(weights + 2) + part * bytes;
  SLIPWAY_UNROLL for (std::size_t byte = 0; byte < bytes; byte += 64) __builtin_prefetch(first + byte);
}

/// For `Parts` to row_alignment rows, too few to repay a table: each makes its own variants.
template <std::size_t Parts>
HWY_NOINLINE void multiply_few(const Block* blocks, std::span<const Q8Group> group, std::span<float> out) {
  for (const Q8Group& weights : group) {
    Floats scales[vectors];
    load_scales(weights, scales);
    const auto variant = [&](std::size_t quad, std::size_t offset) SLIPWAY_INLINE {
      return [&weights, quad, offset](std::size_t v)
                 SLIPWAY_INLINE { return flipped(load_quads(weights, quad, v), flips[offset / variant_bytes]); };
    };
    for (std::size_t row = 0; row < out.size() / group_outputs; ++row) {
      if (row < Parts) fetch_ahead<Parts>(&weights, row);
      add_block(blocks[row], scales, variant, &out[row * group_outputs]);
    }
    blocks += row_alignment;
  }
}

/// The last rows to use a table fill the next one, a quad each. Their stores are spread among the products, where they
/// cost half of what they do in a burst.
HWY_NOINLINE inline void multiply_many(const Block* blocks, std::span<const Q8Group> group, std::span<float> out) {
  const std::size_t rows = out.size() / group_outputs;
  Table tables[2];
  for (std::size_t quad = 0; quad < quads; ++quad) QuadFiller{group.front(), quad, tables[0]}.fill();
  for (std::size_t index = 0; index < group.size(); ++index) {
    Floats scales[vectors];
    load_scales(group[index], scales);
    const Table& table = tables[index % 2];
    const auto variant = [&](std::size_t quad, std::size_t offset)
                             SLIPWAY_INLINE { return table.variant(quad, offset); };
    const auto next_filler = [&](std::size_t quad) SLIPWAY_INLINE {
      fetch_ahead<quads>(&group[index], quad);
      return QuadFiller{group[std::min(index + 1, group.size() - 1)], quad, tables[(index + 1) % 2]};
    };
    for (std::size_t quad = 0; quad + rows < quads; ++quad) next_filler(quad).fill();
    const Block* block = blocks + index * row_alignment;
    for (std::size_t row = 0, tile_end = row_alignment; row < rows; ++row) {
      if (row == tile_end) {
        block += (group.size() - 1) * row_alignment;
        tile_end += row_alignment;
      }
      float* sums = &out[row * group_outputs];
      if (row + quads < rows) {
        add_block(*block++, scales, variant, sums);
      } else {
        add_block(*block++, scales, variant, sums, next_filler(row + quads - rows));
      }
    }
  }
}

HWY_INLINE void multiply_blocks(const Block* blocks, std::span<const Q8Group> group, std::span<float> out) {
  const std::size_t rows = out.size() / group_outputs;
  std::ranges::fill(out, 0.0F);
  if (rows > row_alignment) return multiply_many(blocks, group, out);
  if (rows >= 4) return multiply_few<4>(blocks, group, out);
  if (rows >= 2) return multiply_few<2>(blocks, group, out);
  multiply_few<1>(blocks, group, out);
}

}  // namespace slipway::kernels::HWY_NAMESPACE::q8_pairs
HWY_AFTER_NAMESPACE();

#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/block_codecs.h"
#include "kernels/block_layouts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_encoders.cpp"
#include <hwy/foreach_target.h>

#include "kernels/block_search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

// Each list was grown by adding the trial that lowered the error most, on normal values and on real weights.
constexpr std::array q4_0_trials{0.0F, 0.75F, -0.5F, 0.375F};
constexpr std::array q5_0_trials{0.0F, -1.0F, 0.5F};
constexpr std::array q6_k_trials{0.0F, -1.0F, -2.0F, -3.0F, 0.5F};
constexpr auto four_bit_trials =
    std::to_array<Overhang>({{0, 0}, {0.4F, -0.2F}, {-0.2F, 0.4F}, {0, -0.8F}, {-0.8F, 0}, {0.4F, 0.2F}, {0, 0.4F}});
constexpr auto five_bit_trials =
    std::to_array<Overhang>({{0, 0}, {0, -0.8F}, {-0.2F, 0.4F}, {0.2F, -0.2F}, {-0.8F, 0}});
/// Close enough together that one of them puts a level near any one value.
constexpr std::array weighted_trials{0.0F, 0.5F, -0.5F, -1.0F, -1.5F, -2.0F, -2.5F, -3.0F, -3.5F, -4.0F};

/// Sub-blocks are encoded this many at a time: whole vectors on every target, and whole blocks of every type.
constexpr std::size_t batch_size = 16;
constexpr std::size_t batch_vectors = batch_size / lanes;

template <typename T>
using PerSubBlock = std::array<T, batch_size>;

template <std::size_t Size>
struct Batch {
  const float* values;
  SubBlocks<Size> parts[batch_vectors];
  Grid grids[batch_vectors];
  HWY_ALIGN std::uint8_t codes[batch_size * Size];

  HWY_INLINE explicit Batch(const float* first) : values{first} {
    for (std::size_t v = 0; v < batch_vectors; ++v) parts[v].load(values + v * lanes * Size);
  }

  /// Rounds every value to its grid, whose codes run from `least` to `most` and are stored from 0 up.
  HWY_INLINE void round_to_grids(int least, int most) {
    PerSubBlock<float> inverses;
    PerSubBlock<float> offsets;
    for (std::size_t v = 0; v < batch_vectors; ++v) {
      hn::StoreU(inverse_or_zero(grids[v].scale), df, &inverses[v * lanes]);
      hn::StoreU(grids[v].offset, df, &offsets[v * lanes]);
    }
    for (std::size_t s = 0; s < batch_size; ++s) {
      const Floats inverse = hn::Set(df, inverses[s]);
      const Floats offset = hn::Set(df, offsets[s]);
      SLIPWAY_UNROLL for (std::size_t i = 0; i < Size; i += lanes) {
        const Floats steps = hn::Mul(hn::Sub(hn::LoadU(df, values + s * Size + i), offset), inverse);
        const Ints code = nearest_int(clamp_to(steps, static_cast<float>(least), static_cast<float>(most)));
        hn::StoreU(hn::DemoteTo(di8, hn::Sub(code, hn::Set(di, least))), di8,
                   reinterpret_cast<std::int8_t*>(codes) + s * Size + i);
      }
    }
  }

  HWY_INLINE PerSubBlock<StoredHalf> halves(Floats Grid::* field) const {
    PerSubBlock<std::uint16_t> bits;
    for (std::size_t v = 0; v < batch_vectors; ++v) hn::StoreU(finite_f16(grids[v].*field), du16, &bits[v * lanes]);
    return std::bit_cast<PerSubBlock<StoredHalf>>(bits);
  }
};

/// For each block, the unit that the scales or offsets of its sub-blocks are multiples of.
template <std::size_t SubBlocksPerBlock, int Least, int Most>
struct Units {
  PerSubBlock<float> units;

  /// The smallest f16 that is at least `share` of every magnitude in the block. Rounding up matters where the unit is
  /// subnormal, as it is for small weights.
  HWY_INLINE Units(const Floats (&magnitudes)[batch_vectors], float share) {
    for (std::size_t v = 0; v < batch_vectors; ++v) hn::StoreU(magnitudes[v], df, &units[v * lanes]);
    for (std::size_t first = 0; first < batch_size; first += SubBlocksPerBlock) {
      const hn::CappedTag<float, SubBlocksPerBlock> tag;
      auto largest = hn::Zero(tag);
      for (std::size_t i = 0; i < SubBlocksPerBlock; i += hn::MaxLanes(tag)) {
        largest = hn::Max(largest, hn::LoadU(tag, &units[first + i]));
      }
      const float wanted = std::min(hn::ReduceMax(tag, largest) * share, largest_f16);
      const Halves nearest = finite_f16(hn::Set(df, wanted));
      const Halves step = hn::Set(du16, hn::GetLane(from_f16(nearest)) < wanted ? 1 : 0);
      std::fill_n(&units[first], SubBlocksPerBlock, hn::GetLane(from_f16(hn::Add(nearest, step))));
    }
  }

  HWY_INLINE AsMultiple<Least, Most> of_vector(std::size_t v) const {
    const Floats unit = hn::LoadU(df, &units[v * lanes]);
    return {unit, inverse_or_zero(unit)};
  }

  HWY_INLINE StoredHalf of_block(std::size_t block) const {
    return std::bit_cast<StoredHalf>(hn::GetLane(finite_f16(hn::Set(df, units[block * SubBlocksPerBlock]))));
  }

  HWY_INLINE PerSubBlock<std::int8_t> multiples(const Grid (&grids)[batch_vectors], Floats Grid::* field) const {
    PerSubBlock<std::int8_t> all;
    for (std::size_t v = 0; v < batch_vectors; ++v) {
      hn::StoreU(hn::DemoteTo(di8, nearest_int(of_vector(v).multiple(grids[v].*field))), di8, &all[v * lanes]);
    }
    return all;
  }
};

constexpr hn::FixedTag<std::uint8_t, 16> d_packed;

/// Fills a plane whose groups of `Group` bytes hold `Bits` bits of each code, from bit `First` up.
template <int Bits, std::size_t Group, int First = 0, std::size_t Bytes>
HWY_INLINE void pack(const std::uint8_t* codes, std::uint8_t (&plane)[Bytes]) {
  constexpr int fields = 8 / Bits;
  const hn::Repartition<std::uint16_t, decltype(d_packed)> words;
  SLIPWAY_UNROLL for (std::size_t i = 0; i < Bytes; i += 16) {
    auto packed = hn::Zero(words);
    SLIPWAY_UNROLL for (int field = 0; field < fields; ++field) {
      const auto run = hn::LoadU(d_packed, codes + (i / Group * fields + field) * Group + i % Group);
      const auto bits = hn::BitCast(words, hn::And(run, hn::Set(d_packed, ((1 << Bits) - 1) << First)));
      const int up = field * Bits - First;
      packed = hn::Or(packed, up >= 0 ? hn::ShiftLeftSame(bits, up) : hn::ShiftRightSame(bits, -up));
    }
    hn::StoreU(hn::BitCast(d_packed, packed), d_packed, plane + i);
  }
}

HWY_INLINE void pack_fifth_bits(const std::uint8_t* codes, std::uint8_t (&plane)[4]) {
  for (std::size_t half = 0; half < 2; ++half) {
    std::uint8_t bits[8];
    hn::StoreMaskBits(d_packed, hn::TestBit(hn::LoadU(d_packed, codes + 16 * half), hn::Set(d_packed, 16)), bits);
    std::copy_n(bits, 2, plane + 2 * half);
  }
}

template <typename Block>
constexpr bool has_high_bits = requires(Block block) { block.high; };

/// Q4_0 and Q5_0.
template <typename Block>
HWY_INLINE void encode_centred(const float* values, Block* blocks, const auto& trials) {
  constexpr int half = has_high_bits<Block> ? 16 : 8;
  Batch<32> batch{values};
  for (std::size_t v = 0; v < batch_vectors; ++v)
    batch.grids[v] = search_centred<half>(batch.parts[v], trials, AsHalf{});
  batch.round_to_grids(-half, half - 1);
  const auto scales = batch.halves(&Grid::scale);
  for (std::size_t b = 0; b < batch_size; ++b) {
    blocks[b].scale = scales[b];
    pack<4, 16>(batch.codes + 32 * b, blocks[b].low);
    if constexpr (has_high_bits<Block>) pack_fifth_bits(batch.codes + 32 * b, blocks[b].high);
  }
}

/// Q4_K and Q5_K.
template <typename Block>
HWY_INLINE void encode_with_depths(const float* values, Block* blocks, const auto& trials) {
  constexpr int top = has_high_bits<Block> ? 31 : 15;
  Batch<32> batch{values};
  Floats ranges[batch_vectors];
  Floats depths[batch_vectors];
  for (std::size_t v = 0; v < batch_vectors; ++v) {
    SubBlocks<32>& part = batch.parts[v];
    part.lowest = hn::Min(part.lowest, hn::Zero(df));
    ranges[v] = hn::Sub(part.highest, part.lowest);
    // A grid may start up to half a step below the values.
    depths[v] = hn::Sub(hn::Mul(ranges[v], hn::Set(df, 0.5F / top)), part.lowest);
  }
  // The widest sub-block keeps a multiple to spare, since its best grid may be a little wider than its values.
  const Units<8, 0, 63> scale_units{ranges, 1.0F / (top * 62)};
  const Units<8, -63, 0> offset_units{depths, 1.0F / 63};
  for (std::size_t v = 0; v < batch_vectors; ++v) {
    batch.grids[v] =
        search_with_offset<top>(batch.parts[v], trials, scale_units.of_vector(v), offset_units.of_vector(v));
  }
  batch.round_to_grids(0, top);
  const auto scales = scale_units.multiples(batch.grids, &Grid::scale);
  const auto offsets = offset_units.multiples(batch.grids, &Grid::offset);
  for (std::size_t b = 0; b < 2; ++b) {
    Block& block = blocks[b];
    block.scale_unit = scale_units.of_block(b);
    block.depth_unit = offset_units.of_block(b);
    SLIPWAY_UNROLL for (std::size_t i = 0; i < 8; ++i) block.factors.set(i, scales[8 * b + i], -offsets[8 * b + i]);
    pack<4, 32>(batch.codes + 256 * b, block.low);
    if constexpr (has_high_bits<Block>) pack<1, 32, 4>(batch.codes + 256 * b, block.high);
  }
}

void encode_batch(const float* values, BlockQ40* blocks) { encode_centred(values, blocks, q4_0_trials); }
void encode_batch(const float* values, BlockQ50* blocks) { encode_centred(values, blocks, q5_0_trials); }
void encode_batch(const float* values, BlockQ4K* blocks) { encode_with_depths(values, blocks, four_bit_trials); }
void encode_batch(const float* values, BlockQ5K* blocks) { encode_with_depths(values, blocks, five_bit_trials); }

void encode_batch(const float* values, BlockQ51* blocks) {
  Batch<32> batch{values};
  for (std::size_t v = 0; v < batch_vectors; ++v) {
    batch.grids[v] = search_with_offset<31>(batch.parts[v], five_bit_trials, AsHalf{}, AsHalf{});
  }
  batch.round_to_grids(0, 31);
  const auto scales = batch.halves(&Grid::scale);
  const auto offsets = batch.halves(&Grid::offset);
  for (std::size_t b = 0; b < batch_size; ++b) {
    blocks[b].scale = scales[b];
    blocks[b].offset = offsets[b];
    pack<4, 16>(batch.codes + 32 * b, blocks[b].low);
    pack_fifth_bits(batch.codes + 32 * b, blocks[b].high);
  }
}

/// `search(sub-blocks, stored, v)` gives the grids of vector v.
HWY_INLINE void encode_six_bits(const float* values, BlockQ6K* block, const auto& search) {
  Batch<16> batch{values};
  Floats magnitudes[batch_vectors];
  for (std::size_t v = 0; v < batch_vectors; ++v) magnitudes[v] = hn::Abs(batch.parts[v].extreme());
  const Units<16, -128, 127> units{magnitudes, 1.0F / (32 * 120)};
  for (std::size_t v = 0; v < batch_vectors; ++v) {
    batch.grids[v] = search(batch.parts[v], units.of_vector(v), v);
  }
  batch.round_to_grids(-32, 31);
  block->scale_unit = units.of_block(0);
  std::ranges::copy(units.multiples(batch.grids, &Grid::scale), block->scales);
  pack<4, 64>(batch.codes, block->low);
  pack<2, 32, 4>(batch.codes, block->high);
}

void encode_batch(const float* values, BlockQ6K* block) {
  encode_six_bits(values, block, [](const auto& part, const auto& stored, std::size_t) SLIPWAY_INLINE {
    return search_centred<32>(part, q6_k_trials, stored);
  });
}

void encode_weighted_q6_k(const float* values, const float* importance, BlockQ6K* block) {
  encode_six_bits(values, block, [&](const auto& part, const auto& stored, std::size_t v) SLIPWAY_INLINE {
    SubBlocks<16> weights;
    weights.load(importance + v * lanes * 16);
    return search_centred<32>(part, weighted_trials, stored, weights);
  });
}

template <typename Block>
void encode_blocks(std::span<const float> in, std::span<std::byte> out) {
  constexpr std::size_t batch_values = batch_size * (std::is_same_v<Block, BlockQ6K> ? 16 : 32);
  constexpr std::size_t batch_blocks = batch_values / Block::values;
  for (; in.size() >= batch_values; in = in.subspan(batch_values), out = out.subspan(batch_blocks * sizeof(Block))) {
    encode_batch(in.data(), reinterpret_cast<Block*>(out.data()));
  }
  if (in.empty()) return;
  float padded[batch_values]{};
  Block blocks[batch_blocks];
  std::ranges::copy(in, padded);
  encode_batch(padded, blocks);
  std::ranges::copy(std::as_bytes(std::span{blocks}).first(out.size()), out.begin());
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {
namespace {

template <typename Block>
void encode(std::span<const float> in, std::span<std::byte> out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(encode_blocks<Block>)(in, out);
}

}  // namespace

void encode_q4_0(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ40>(in, out); }
void encode_q5_0(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ50>(in, out); }
void encode_q5_1(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ51>(in, out); }
void encode_q4_k(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ4K>(in, out); }
void encode_q5_k(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ5K>(in, out); }
void encode_q6_k(std::span<const float> in, std::span<std::byte> out) { encode<BlockQ6K>(in, out); }

HWY_EXPORT(encode_weighted_q6_k);

void encode_weighted_q6_k(std::span<const float> in, std::span<const float> importance, std::span<std::byte> out) {
  HWY_DYNAMIC_DISPATCH(encode_weighted_q6_k)(in.data(), importance.data(), reinterpret_cast<BlockQ6K*>(out.data()));
}

}  // namespace slipway::kernels
#endif

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/weight_format.h"

/// The packed form of weights of 4 to 6 bits. Every such format comes to `scale * code + offset` with unsigned codes.
namespace slipway::kernels {

inline constexpr std::size_t narrow_block_values = 32;
/// A quad is four consecutive codes, a byte each, in a 32-bit lane.
inline constexpr std::size_t narrow_block_quads = narrow_block_values / 4;

/// One stored block of each output of a group: `Blocks` is 1, or 8 for the K types.
template <std::size_t Bits, bool HasMinimum, std::size_t Blocks>
struct NarrowGroup {
  static constexpr std::size_t bits = Bits;
  static constexpr bool has_minimum = HasMinimum;
  static constexpr std::size_t block_count = Blocks;
  static constexpr std::size_t values = Blocks * narrow_block_values;
  /// A block of 32 has this many parts, each with a scale of its own.
  static constexpr std::size_t parts = Blocks > 1 && !HasMinimum ? 2 : 1;
  /// Without a minimum, the offset is this many times the scale.
  static constexpr float zero_offset = -static_cast<float>(1U << (Bits - 1));

  /// Plane i < 4 has the low four bits of quad i in its low nibbles, and those of quad i + 4 in its high ones.
  /// The quads' further bits follow each other through the bytes of the remaining planes, from the lowest bit up.
  using Planes = std::uint32_t[Bits][group_outputs];
  static constexpr std::size_t top_plane(std::size_t quad) { return 4 + quad * (Bits - 4) / 8; }
  static constexpr int top_shift(std::size_t quad) { return static_cast<int>(quad * (Bits - 4) % 8); }
  static constexpr std::uint32_t top_mask = ((1U << (Bits - 4)) - 1) * 0x01010101;

  struct PlainBlock {
    Planes planes;
  };
  struct ScaledBlock {
    Planes planes;
    std::int8_t multipliers[2][group_outputs];  ///< Of the two factors, or of the one factor for each part.
  };

  std::uint16_t factors[HasMinimum ? 2 : 1][group_outputs];  ///< In f16: the scale, then the offset.
  std::conditional_t<Blocks == 1, PlainBlock, ScaledBlock> blocks[Blocks];
};

/// Calls `body.operator()<Group>()` with the group type of a narrow format.
template <typename Body>
auto with_narrow_group(WeightFormat format, const Body& body) {
  if (format == WeightFormat::q4_0) return body.template operator()<NarrowGroup<4, false, 1>>();
  if (format == WeightFormat::q4_1) return body.template operator()<NarrowGroup<4, true, 1>>();
  if (format == WeightFormat::q5_0) return body.template operator()<NarrowGroup<5, false, 1>>();
  if (format == WeightFormat::q5_1) return body.template operator()<NarrowGroup<5, true, 1>>();
  if (format == WeightFormat::q4_k) return body.template operator()<NarrowGroup<4, true, 8>>();
  if (format == WeightFormat::q5_k) return body.template operator()<NarrowGroup<5, true, 8>>();
  return body.template operator()<NarrowGroup<6, false, 8>>();
}

std::size_t narrow_group_bytes(WeightFormat format, std::size_t inputs);

/// From `count` rows of ggml's blocks.
void pack_narrow(WeightFormat format, std::span<const std::byte> rows, std::size_t count, std::size_t inputs,
                 std::byte* group);

void unpack_narrow(WeightFormat format, const std::byte* group, std::size_t row, std::span<float> out);

}  // namespace slipway::kernels

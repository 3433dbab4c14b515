#include "kernels/narrow_group.h"

#include <array>
#include <cstring>

#include "kernels/codecs.h"

namespace slipway::kernels {
namespace {

using Quads = std::array<std::uint32_t, narrow_block_quads>;

constexpr std::uint32_t low_nibbles = 0x0F0F0F0F;
constexpr std::uint32_t low_bits = 0x01010101;

template <typename T = std::uint32_t>
T read_at(const std::byte* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Group>
void put_codes(const Quads& quads, typename Group::Planes& planes, std::size_t row) {
  std::array<std::uint32_t, Group::bits> words{};
#pragma GCC unroll 8
  for (std::size_t quad = 0; quad < narrow_block_quads; ++quad) {
    words[quad % 4] |= (quads[quad] & low_nibbles) << (quad / 4 * 4);
    if constexpr (Group::bits > 4) {
      words[Group::top_plane(quad)] |= (quads[quad] >> 4 & Group::top_mask) << Group::top_shift(quad);
    }
  }
  for (std::size_t plane = 0; plane < Group::bits; ++plane) planes[plane][row] = words[plane];
}

template <typename Group>
std::uint32_t quad_of(const typename Group::Planes& planes, std::size_t row, std::size_t quad) {
  std::uint32_t codes = planes[quad % 4][row] >> (quad / 4 * 4) & low_nibbles;
  if constexpr (Group::bits > 4) {
    codes |= (planes[Group::top_plane(quad)][row] >> Group::top_shift(quad) & Group::top_mask) << 4;
  }
  return codes;
}

/// Stored as the scale, the minimum if there is one, a word of fifth bits if there are any, and 16 bytes that pair
/// value i with value i + 16.
template <typename Group>
void pack_small_block(const std::byte* stored, Group& group, std::size_t row) {
  for (auto& factors : group.factors) {
    factors[row] = read_at<std::uint16_t>(stored);
    stored += 2;
  }
  const std::uint32_t fifth_bits = Group::bits == 5 ? read_at(stored) : 0;
  if (Group::bits == 5) stored += 4;
  Quads quads{};
#pragma GCC unroll 8
  for (std::size_t quad = 0; quad < quads.size(); ++quad) {
    // The product moves each of four bits to a byte of its own.
    const std::uint32_t spread = (fifth_bits >> (4 * quad) & 15) * 0x00204081 & low_bits;
    quads[quad] = (read_at(stored + quad % 4 * 4) >> (quad / 4 * 4) & low_nibbles) | spread << 4;
  }
  put_codes<Group>(quads, group.blocks[0].planes, row);
}

/// Q4_K and Q5_K: two factors, twelve bytes of 6-bit multipliers, 32 bytes of fifth bits if there are any, and then 32
/// bytes for each pair of blocks. The second factor is subtracted.
template <typename Group>
void pack_k_block(const std::byte* stored, Group& group, std::size_t row) {
  group.factors[0][row] = read_at<std::uint16_t>(stored);
  group.factors[1][row] = read_at<std::uint16_t>(stored + 2) ^ 0x8000;
  const auto sixes = read_at<std::array<std::uint8_t, 12>>(stored + 4);
  const std::byte* nibbles = stored + (Group::bits == 5 ? 48 : 16);
  for (std::size_t block = 0; block < Group::block_count; ++block) {
    for (std::size_t which = 0; which < 2; ++which) {
      const int first = sixes[4 * which + block % 4];
      const int multiplier = block < 4 ? first & 63 : (sixes[block + 4] >> (4 * which) & 15) | (first >> 6) << 4;
      group.blocks[block].multipliers[which][row] = static_cast<std::int8_t>(multiplier);
    }
    Quads quads{};
    for (std::size_t quad = 0; quad < quads.size(); ++quad) {
      quads[quad] = read_at(nibbles + block / 2 * 32 + 4 * quad) >> (block % 2 * 4) & low_nibbles;
      if (Group::bits == 5) quads[quad] |= (read_at(stored + 16 + 4 * quad) >> block & low_bits) << 4;
    }
    put_codes<Group>(quads, group.blocks[block].planes, row);
  }
}

/// Q6_K: 128 bytes of nibbles, 64 of top bits, sixteen signed multipliers and the factor. Four blocks share 64 of the
/// first and 32 of the second.
template <typename Group>
void pack_q6_block(const std::byte* stored, Group& group, std::size_t row) {
  group.factors[0][row] = read_at<std::uint16_t>(stored + 208);
  for (std::size_t block = 0; block < Group::block_count; ++block) {
    for (std::size_t part = 0; part < 2; ++part) {
      group.blocks[block].multipliers[part][row] = read_at<std::int8_t>(stored + 192 + 2 * block + part);
    }
    Quads quads{};
    for (std::size_t quad = 0; quad < quads.size(); ++quad) {
      const std::uint32_t low = read_at(stored + block / 4 * 64 + block % 2 * 32 + 4 * quad) >> (block / 2 % 2 * 4);
      const std::uint32_t top = read_at(stored + 128 + block / 4 * 32 + 4 * quad) >> (block % 4 * 2);
      quads[quad] = (low & low_nibbles) | (top & Group::top_mask) << 4;
    }
    put_codes<Group>(quads, group.blocks[block].planes, row);
  }
}

template <typename Group>
void unpack_block(const Group& group, std::size_t row, std::span<float> out) {
  std::array<float, 2> factors{};
  for (std::size_t which = 0; which < std::size(group.factors); ++which) {
    decode_f16(std::as_bytes(std::span{&group.factors[which][row], 1}), {&factors[which], 1});
  }
  for (std::size_t quad = 0; quad < out.size() / 4; ++quad) {
    const auto& block = group.blocks[quad / narrow_block_quads];
    auto [scale, offset] = factors;
    if constexpr (Group::block_count > 1) {
      scale *= static_cast<float>(block.multipliers[quad * Group::parts / narrow_block_quads % Group::parts][row]);
      offset *= static_cast<float>(block.multipliers[1][row]);
    }
    if (!Group::has_minimum) offset = scale * Group::zero_offset;
    const std::uint32_t codes = quad_of<Group>(block.planes, row, quad % narrow_block_quads);
    for (std::size_t i = 0; i < 4; ++i) out[4 * quad + i] = scale * static_cast<float>(codes >> (8 * i) & 255) + offset;
  }
}

}  // namespace

std::size_t narrow_group_bytes(WeightFormat format, std::size_t inputs) {
  return with_narrow_group(format, [&]<typename Group>() { return inputs / Group::values * sizeof(Group); });
}

void pack_narrow(WeightFormat format, std::span<const std::byte> rows, std::size_t count, std::size_t inputs,
                 std::byte* group) {
  with_narrow_group(format, [&]<typename Group>() {
    const std::size_t blocks = inputs / Group::values;
    const std::size_t stored_bytes = rows.size() / count / blocks;
    for (std::size_t block = 0; block < blocks; ++block) {
      Group& target = reinterpret_cast<Group*>(group)[block];
      for (std::size_t row = 0; row < count; ++row) {
        const std::byte* stored = &rows[(row * blocks + block) * stored_bytes];
        if constexpr (Group::block_count == 1) {
          pack_small_block(stored, target, row);
        } else if constexpr (Group::has_minimum) {
          pack_k_block(stored, target, row);
        } else {
          pack_q6_block(stored, target, row);
        }
      }
    }
  });
}

void unpack_narrow(WeightFormat format, const std::byte* group, std::size_t row, std::span<float> out) {
  with_narrow_group(format, [&]<typename Group>() {
    for (std::size_t block = 0; block < out.size() / Group::values; ++block) {
      unpack_block(reinterpret_cast<const Group*>(group)[block], row,
                   out.subspan(block * Group::values, Group::values));
    }
  });
}

}  // namespace slipway::kernels

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// ggml's quantized blocks as they lie in a file. None needs alignment. In "nibbles of N", a group of N bytes holds 2N
/// codes: the first N in the low halves and the next N in the high halves. "Pairs of N" holds 4N codes in the same way.
namespace slipway::kernels {

/// The bytes of an f16.
using StoredHalf = std::array<std::uint8_t, 2>;

/// scale * (code - 8)
struct BlockQ40 {
  static constexpr std::size_t values = 32;
  StoredHalf scale;
  std::uint8_t low[16];  ///< Nibbles of 16.
};

/// scale * code + offset
struct BlockQ41 {
  static constexpr std::size_t values = 32;
  StoredHalf scale;
  StoredHalf offset;
  std::uint8_t low[16];
};

/// scale * (code - 16)
struct BlockQ50 {
  static constexpr std::size_t values = 32;
  StoredHalf scale;
  std::uint8_t high[4];  ///< Bit i is the fifth bit of code i.
  std::uint8_t low[16];
};

/// scale * code + offset
struct BlockQ51 {
  static constexpr std::size_t values = 32;
  StoredHalf scale;
  StoredHalf offset;
  std::uint8_t high[4];
  std::uint8_t low[16];
};

/// In 16 sub-blocks: scale_unit * scale * code - depth_unit * depth
struct BlockQ2K {
  static constexpr std::size_t values = 256;
  std::uint8_t factors[16];  ///< The scale in the low half and the depth in the high half.
  std::uint8_t low[64];      ///< Pairs of 32.
  StoredHalf scale_unit;
  StoredHalf depth_unit;
};

/// In 16 sub-blocks: scale_unit * (scale - 32) * (code - 4)
struct BlockQ3K {
  static constexpr std::size_t values = 256;
  std::uint8_t high[32];        ///< Bit j of byte i is the third bit of code 32j + i.
  std::uint8_t low[64];         ///< Pairs of 32.
  std::uint8_t scales_low[8];   ///< Nibbles of 8.
  std::uint8_t scales_high[4];  ///< Pairs of 4.
  StoredHalf scale_unit;
};

/// A 6-bit scale and depth for each of 8 sub-blocks. Those of the first four are the low bits of the first 8 bytes. The
/// others have their low 4 bits in the last 4 bytes, and their high 2 in what the first four leave free.
struct SubBlockFactors {
  std::uint8_t bytes[12];

  int scale(std::size_t i) const { return i < 4 ? bytes[i] & 63 : (bytes[i + 4] & 15) | (bytes[i - 4] >> 6 << 4); }
  int depth(std::size_t i) const { return i < 4 ? bytes[i + 4] & 63 : (bytes[i + 4] >> 4) | (bytes[i] >> 6 << 4); }

  /// The sub-blocks must be set in order.
  void set(std::size_t i, int new_scale, int new_depth) {
    if (i < 4) {
      bytes[i] = static_cast<std::uint8_t>(new_scale);
      bytes[i + 4] = static_cast<std::uint8_t>(new_depth);
      return;
    }
    bytes[i + 4] = static_cast<std::uint8_t>((new_scale & 15) | (new_depth << 4));
    bytes[i - 4] |= static_cast<std::uint8_t>(new_scale >> 4 << 6);
    bytes[i] |= static_cast<std::uint8_t>(new_depth >> 4 << 6);
  }
};

/// In 8 sub-blocks: scale_unit * scale * code - depth_unit * depth
struct BlockQ4K {
  static constexpr std::size_t values = 256;
  StoredHalf scale_unit;
  StoredHalf depth_unit;
  SubBlockFactors factors;
  std::uint8_t low[128];  ///< Nibbles of 32.
};

/// As BlockQ4K, with a fifth bit.
struct BlockQ5K {
  static constexpr std::size_t values = 256;
  StoredHalf scale_unit;
  StoredHalf depth_unit;
  SubBlockFactors factors;
  std::uint8_t high[32];  ///< Bit j of byte i is the fifth bit of code 32j + i.
  std::uint8_t low[128];
};

/// In 16 sub-blocks: scale_unit * scale * (code - 32)
struct BlockQ6K {
  static constexpr std::size_t values = 256;
  std::uint8_t low[128];  ///< Nibbles of 64.
  std::uint8_t high[64];  ///< Pairs of 32.
  std::int8_t scales[16];
  StoredHalf scale_unit;
};

static_assert(sizeof(BlockQ40) == 18 && sizeof(BlockQ41) == 20 && sizeof(BlockQ50) == 22 && sizeof(BlockQ51) == 24 &&
              sizeof(BlockQ2K) == 84 && sizeof(BlockQ3K) == 110 && sizeof(BlockQ4K) == 144 && sizeof(BlockQ5K) == 176 &&
              sizeof(BlockQ6K) == 210);

}  // namespace slipway::kernels

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace slipway {

enum class DType {
  f64,
  f32,
  f16,
  bf16,
  f8_e4m3,  ///< PyTorch's float8_e4m3fn
  f8_e5m2,
  f8_e4m3fnuz,
  f8_e5m2fnuz,
  f8_e8m0,  ///< PyTorch's float8_e8m0fnu
  f4_x2,    ///< PyTorch's float4_e2m1fn_x2. As there, a shape counts bytes, each a pair of codes.
  c64,
  i64,
  i32,
  i16,
  i8,
  u64,
  u32,
  u16,
  u8,
  boolean,
  q8_0,
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;     ///< Lowercase, as the command line spells it.
  std::size_t block_values;  ///< 1 unless quantized. Blocks run along the last dimension.
  std::size_t block_bytes;
  bool floating;  ///< Holds real numbers, quantized or not, which `decode` gives.

  /// Null where the type cannot be computed with.
  void (*decode)(std::span<const std::byte>, std::span<float>) = nullptr;
  /// Null where the type cannot be cast to.
  void (*encode)(std::span<const float>, std::span<std::byte>) = nullptr;
  /// The smallest magnitude that `encode` would turn into infinity.
  double overflow = 0;
};

const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// The bytes that `values` take, a whole number of blocks.
std::size_t stored_bytes(DType dtype, std::size_t values);

/// Lets fmt print the name.
inline std::string_view format_as(DType dtype) { return info(dtype).name; }

}  // namespace slipway

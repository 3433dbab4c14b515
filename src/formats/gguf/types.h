#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

/// How a GGUF tensor is stored. Those that Slipway can compute with have the name of a DType.
struct GgmlType {
  std::uint32_t id;
  std::string_view name;
  std::size_t block_values;
  std::size_t block_bytes;
};

/// Throws bad_input if there is none.
const GgmlType& ggml_type(std::uint32_t id);
const GgmlType& ggml_type(DType dtype);

/// The tags of metadata values.
enum class GgufTag : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

inline constexpr std::string_view gguf_magic = "GGUF";
inline constexpr std::uint32_t gguf_version = 3;
inline constexpr std::size_t gguf_default_alignment = 32;

}  // namespace slipway

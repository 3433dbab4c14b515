#pragma once

#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

struct SafetensorsType {
  std::string_view name;
  DType dtype;
};

/// In the order in which the safetensors library writes tensors. Wider types come first, which aligns every tensor.
inline constexpr SafetensorsType safetensors_types[] = {
    {"U64", DType::u64},
    {"I64", DType::i64},
    {"F64", DType::f64},
    {"C64", DType::c64},
    {"F32", DType::f32},
    {"U32", DType::u32},
    {"I32", DType::i32},
    {"BF16", DType::bf16},
    {"F16", DType::f16},
    {"U16", DType::u16},
    {"I16", DType::i16},
    {"F8_E5M2FNUZ", DType::f8_e5m2fnuz},
    {"F8_E4M3FNUZ", DType::f8_e4m3fnuz},
    {"F8_E8M0", DType::f8_e8m0},
    {"F8_E4M3", DType::f8_e4m3},
    {"F8_E5M2", DType::f8_e5m2},
    {"I8", DType::i8},
    {"U8", DType::u8},
    {"F4", DType::f4_x2},  // A header's last dimension counts codes, where a tensor's counts pairs.
    {"BOOL", DType::boolean},
};

inline constexpr std::size_t max_safetensors_header_bytes = 100'000'000;
/// In one file. The largest mixtures of experts have about 140,000 in all their shards together.
inline constexpr std::size_t max_safetensors_tensors = 500'000;

}  // namespace slipway

#include "tensor/dtype.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/codecs.h"

namespace slipway {
namespace {

void decode_f64(std::span<const std::byte> in, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    double value = 0;
    std::memcpy(&value, &in[i * sizeof value], sizeof value);
    out[i] = static_cast<float>(value);
  }
}

void decode_f32(std::span<const std::byte> in, std::span<float> out) {
  std::ranges::copy(in, std::as_writable_bytes(out).begin());
}

void encode_f32(std::span<const float> in, std::span<std::byte> out) {
  std::ranges::copy(std::as_bytes(in), out.begin());
}

constexpr double f16_overflow = 65520;

constexpr DTypeInfo table[] = {
    {DType::f64, "f64", 1, 8, true, decode_f64},
    {DType::f32, "f32", 1, 4, true, decode_f32, encode_f32, std::numeric_limits<double>::infinity()},
    {DType::f16, "f16", 1, 2, true, kernels::decode_f16, kernels::encode_f16, f16_overflow},
    {DType::bf16, "bf16", 1, 2, true, kernels::decode_bf16, kernels::encode_bf16, 0x1.FFp127},
    {DType::f8_e4m3, "f8_e4m3", 1, 1, true},
    {DType::f8_e5m2, "f8_e5m2", 1, 1, true},
    {DType::i64, "i64", 1, 8, false},
    {DType::i32, "i32", 1, 4, false},
    {DType::i16, "i16", 1, 2, false},
    {DType::i8, "i8", 1, 1, false},
    {DType::u64, "u64", 1, 8, false},
    {DType::u32, "u32", 1, 4, false},
    {DType::u16, "u16", 1, 2, false},
    {DType::u8, "u8", 1, 1, false},
    {DType::boolean, "bool", 1, 1, false},
    {DType::q8_0, "q8_0", kernels::q8_block_values, kernels::q8_block_bytes, true, kernels::decode_q8_0,
     kernels::encode_q8_0, f16_overflow * 127},
};

static_assert(std::ranges::all_of(table,
                                  [](const DTypeInfo& row) { return &row - table == std::to_underlying(row.dtype); }),
              "the table follows the order of DType");

}  // namespace

const DTypeInfo& info(DType dtype) { return table[std::to_underlying(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &DTypeInfo::name);
  return found == std::end(table) ? std::nullopt : std::optional{found->dtype};
}

std::size_t stored_bytes(DType dtype, std::size_t values) {
  return values / info(dtype).block_values * info(dtype).block_bytes;
}

}  // namespace slipway

#include "tensor/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/block_codecs.h"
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

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// A byte of sign, exponent and mantissa, for the codes that stand for numbers.
float from_float8(int code, int mantissa_bits, int bias) {
  const int exponent = (code & 0x7F) >> mantissa_bits;
  const int leading_one = exponent == 0 ? 0 : 1 << mantissa_bits;
  const int mantissa = leading_one + (code % (1 << mantissa_bits));
  const float magnitude = std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - bias - mantissa_bits);
  return code < 0x80 ? magnitude : -magnitude;
}

float from_e4m3(int code) { return (code & 0x7F) == 0x7F ? not_a_number : from_float8(code, 3, 7); }
float from_e4m3fnuz(int code) { return code == 0x80 ? not_a_number : from_float8(code, 3, 8); }
float from_e5m2fnuz(int code) { return code == 0x80 ? not_a_number : from_float8(code, 2, 16); }
float from_e8m0(int code) { return code == 0xFF ? not_a_number : std::ldexp(1.0F, code - 127); }

float from_e5m2(int code) {
  const float value = from_float8(code, 2, 15);
  if ((code & 0x7F) < 0x7C) return value;
  return (code & 0x7F) == 0x7C ? std::copysign(std::numeric_limits<float>::infinity(), value) : not_a_number;
}

template <float (*ValueOf)(int)>
void decode_bytes(std::span<const std::byte> in, std::span<float> out) {
  static const auto values = [] {
    std::array<float, 256> all{};
    for (std::size_t code = 0; code < all.size(); ++code) all[code] = ValueOf(static_cast<int>(code));
    return all;
  }();
  std::ranges::transform(in, out.begin(), [](std::byte code) { return values[std::to_integer<std::size_t>(code)]; });
}

constexpr double f16_overflow = 65520;

constexpr DTypeInfo table[] = {
    {DType::f64, "f64", 1, 8, true, decode_f64},
    {DType::f32, "f32", 1, 4, true, decode_f32, encode_f32, std::numeric_limits<double>::infinity()},
    {DType::f16, "f16", 1, 2, true, kernels::decode_f16, kernels::encode_f16, f16_overflow},
    {DType::bf16, "bf16", 1, 2, true, kernels::decode_bf16, kernels::encode_bf16, 0x1.FFp127},
    {DType::f8_e4m3, "f8_e4m3", 1, 1, true, decode_bytes<from_e4m3>},
    {DType::f8_e5m2, "f8_e5m2", 1, 1, true, decode_bytes<from_e5m2>},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", 1, 1, true, decode_bytes<from_e4m3fnuz>},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", 1, 1, true, decode_bytes<from_e5m2fnuz>},
    {DType::f8_e8m0, "f8_e8m0", 1, 1, true, decode_bytes<from_e8m0>},
    {DType::f4_x2, "f4_x2", 1, 1, false},
    {DType::c64, "c64", 1, 8, false},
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
    {DType::q4_0, "q4_0", 32, 18, true, kernels::decode_q4_0, kernels::encode_q4_0, f16_overflow * 8},
    {DType::q4_1, "q4_1", 32, 20, true, kernels::decode_q4_1},
    {DType::q5_0, "q5_0", 32, 22, true, kernels::decode_q5_0, kernels::encode_q5_0, f16_overflow * 16},
    {DType::q5_1, "q5_1", 32, 24, true, kernels::decode_q5_1, kernels::encode_q5_1, f16_overflow},
    {DType::q2_k, "q2_k", 256, 84, true, kernels::decode_q2_k},
    {DType::q3_k, "q3_k", 256, 110, true, kernels::decode_q3_k},
    {DType::q4_k, "q4_k", 256, 144, true, kernels::decode_q4_k, kernels::encode_q4_k, f16_overflow * 63},
    {DType::q5_k, "q5_k", 256, 176, true, kernels::decode_q5_k, kernels::encode_q5_k, f16_overflow * 63},
    {DType::q6_k, "q6_k", 256, 210, true, kernels::decode_q6_k, kernels::encode_q6_k, f16_overflow * 32 * 127},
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

#include "kernels/codecs.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codecs.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE Halves to_f16(Floats values) {
  const auto bits = hn::BitCast(du16, hn::DemoteTo(df16, values));
  // A NaN's payload would otherwise differ between targets.
  return hn::IfThenElse(hn::DemoteMaskTo(du16, du, hn::RebindMask(du, hn::IsNaN(values))), hn::Set(du16, 0x7E00), bits);
}

// Not DemoteTo: the native instruction flushes subnormals to zero.
HWY_INLINE Halves to_bf16(Floats values) {
  const auto bits = hn::BitCast(du, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(du, 0x7FFF))));
  return hn::TruncateTo(du16, hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(values)), hn::Set(du, 0x7FC0), rounded));
}

template <Floats (*Widen)(Halves)>
void decode_halves(std::span<const std::byte> in, std::span<float> out) {
  const hn::Repartition<std::uint8_t, decltype(du16)> bytes;
  const auto* source = reinterpret_cast<const std::uint8_t*>(in.data());
  std::size_t i = 0;
  for (; i + lanes <= out.size(); i += lanes) {
    hn::StoreU(Widen(hn::BitCast(du16, hn::LoadU(bytes, source + 2 * i))), df, &out[i]);
  }
  if (const std::size_t left = out.size() - i) {
    hn::StoreN(Widen(hn::BitCast(du16, hn::LoadN(bytes, source + 2 * i, 2 * left))), df, &out[i], left);
  }
}

template <Halves (*Narrow)(Floats)>
void encode_halves(std::span<const float> in, std::span<std::byte> out) {
  const hn::Repartition<std::uint8_t, decltype(du16)> bytes;
  auto* target = reinterpret_cast<std::uint8_t*>(out.data());
  std::size_t i = 0;
  for (; i + lanes <= in.size(); i += lanes) {
    hn::StoreU(hn::BitCast(bytes, Narrow(hn::LoadU(df, &in[i]))), bytes, target + 2 * i);
  }
  if (const std::size_t left = in.size() - i) {
    hn::StoreN(hn::BitCast(bytes, Narrow(hn::LoadN(df, &in[i], left))), bytes, target + 2 * i, 2 * left);
  }
}

void decode_f16(std::span<const std::byte> in, std::span<float> out) { decode_halves<from_f16>(in, out); }
void decode_bf16(std::span<const std::byte> in, std::span<float> out) { decode_halves<from_bf16>(in, out); }
void encode_f16(std::span<const float> in, std::span<std::byte> out) { encode_halves<to_f16>(in, out); }
void encode_bf16(std::span<const float> in, std::span<std::byte> out) { encode_halves<to_bf16>(in, out); }

void decode_q8_0(std::span<const std::byte> in, std::span<float> out) {
  const auto* block = reinterpret_cast<const std::int8_t*>(in.data());
  for (std::size_t first = 0; first < out.size(); first += q8_block_values, block += q8_block_bytes) {
    std::uint16_t scale_bits = 0;
    std::memcpy(&scale_bits, block, 2);
    const Floats scale = from_f16(hn::Set(du16, scale_bits));
    for (std::size_t i = 0; i < q8_block_values; i += lanes) {
      const Floats codes = hn::ConvertTo(df, hn::PromoteTo(di, hn::LoadU(di8, block + 2 + i)));
      hn::StoreU(hn::Mul(codes, scale), df, &out[first + i]);
    }
  }
}

void encode_q8_0(std::span<const float> in, std::span<std::byte> out) {
  // Adding just under a half and truncating rounds ties away from zero, like roundf.
  const Floats almost_half = hn::Set(df, 0.49999997F);
  auto* block = reinterpret_cast<std::int8_t*>(out.data());
  for (std::size_t first = 0; first < in.size(); first += q8_block_values, block += q8_block_bytes) {
    Floats largest = hn::Zero(df);
    for (std::size_t i = 0; i < q8_block_values; i += lanes) {
      largest = hn::Max(largest, hn::Abs(hn::LoadU(df, &in[first + i])));
    }
    const float scale = hn::ReduceMax(df, largest) / 127;
    // Below this the inverse overflows, and the stored scale is zero anyway.
    const Floats inverse = hn::Set(df, scale > 0x1p-127F ? 1 / scale : 0);
    const std::uint16_t scale_bits = hn::GetLane(to_f16(hn::Set(df, scale)));
    std::memcpy(block, &scale_bits, 2);
    for (std::size_t i = 0; i < q8_block_values; i += lanes) {
      const Floats scaled = hn::Mul(hn::LoadU(df, &in[first + i]), inverse);
      const auto codes = hn::ConvertInRangeTo(di, hn::Add(scaled, hn::CopySignToAbs(almost_half, scaled)));
      hn::StoreU(hn::DemoteTo(di8, codes), di8, block + 2 + i);
    }
  }
}

float max_magnitude(std::span<const float> values) { return largest_magnitude(values); }

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(decode_f16);
HWY_EXPORT(decode_bf16);
HWY_EXPORT(decode_q8_0);
HWY_EXPORT(encode_f16);
HWY_EXPORT(encode_bf16);
HWY_EXPORT(encode_q8_0);
HWY_EXPORT(max_magnitude);

void decode_f16(std::span<const std::byte> in, std::span<float> out) { HWY_DYNAMIC_DISPATCH(decode_f16)(in, out); }
void decode_bf16(std::span<const std::byte> in, std::span<float> out) { HWY_DYNAMIC_DISPATCH(decode_bf16)(in, out); }
void decode_q8_0(std::span<const std::byte> in, std::span<float> out) { HWY_DYNAMIC_DISPATCH(decode_q8_0)(in, out); }
void encode_f16(std::span<const float> in, std::span<std::byte> out) { HWY_DYNAMIC_DISPATCH(encode_f16)(in, out); }
void encode_bf16(std::span<const float> in, std::span<std::byte> out) { HWY_DYNAMIC_DISPATCH(encode_bf16)(in, out); }
void encode_q8_0(std::span<const float> in, std::span<std::byte> out) { HWY_DYNAMIC_DISPATCH(encode_q8_0)(in, out); }
float max_magnitude(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(max_magnitude)(values); }

}  // namespace slipway::kernels
#endif

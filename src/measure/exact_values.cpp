#include "measure/exact_values.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

namespace slipway {
namespace {

template <typename Number>
ExactValue from_number(Number number) {
  if constexpr (std::numeric_limits<Number>::digits <= std::numeric_limits<double>::digits) {
    return {static_cast<double>(number)};
  } else {
    const Number low_half = number & Number{0xFFFF'FFFF};
    const auto high = static_cast<double>(number - low_half);
    const auto low = static_cast<double>(low_half);
    const double nearest = high + low;
    return {nearest, low - (nearest - high)};
  }
}

ExactValue from_boolean(std::uint8_t byte) { return {byte == 0 ? 0.0 : 1.0}; }

template <typename Stored, ExactValue (*Convert)(Stored) = from_number<Stored>>
void decode_each(std::span<const std::byte> in, std::span<ExactValue> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, &in[i * sizeof stored], sizeof stored);
    out[i] = Convert(stored);
  }
}

struct ExactDecoder {
  DType dtype;
  void (*decode)(std::span<const std::byte>, std::span<ExactValue>);
};

constexpr ExactDecoder decoders[] = {
    {DType::f64, decode_each<double>},        {DType::i64, decode_each<std::int64_t>},
    {DType::i32, decode_each<std::int32_t>},  {DType::i16, decode_each<std::int16_t>},
    {DType::i8, decode_each<std::int8_t>},    {DType::u64, decode_each<std::uint64_t>},
    {DType::u32, decode_each<std::uint32_t>}, {DType::u16, decode_each<std::uint16_t>},
    {DType::u8, decode_each<std::uint8_t>},   {DType::boolean, decode_each<std::uint8_t, from_boolean>},
};

}  // namespace

bool decodes_exactly_to_f32(DType dtype) { return info(dtype).floating && dtype != DType::f64; }

bool has_exact_values(DType dtype) {
  return decodes_exactly_to_f32(dtype) || std::ranges::contains(decoders, dtype, &ExactDecoder::dtype);
}

void decode_exactly(DType dtype, std::span<const std::byte> in, std::span<ExactValue> out) {
  if (decodes_exactly_to_f32(dtype)) {
    std::vector<float> values(out.size());
    info(dtype).decode(in, values);
    std::ranges::transform(values, out.begin(), from_number<float>);
  } else {
    std::ranges::find(decoders, dtype, &ExactDecoder::dtype)->decode(in, out);
  }
}

}  // namespace slipway

#include "tensor/finite.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "kernels/codecs.h"

namespace slipway {
namespace {

/// The exponent fields of all values in a 64-bit word, for the types in which a full one means NaN or infinity.
std::uint64_t exponent_bits(DType dtype) {
  if (dtype == DType::f64) return 0x7FF0'0000'0000'0000;
  if (dtype == DType::f32 || dtype == DType::c64) return 0x7F80'0000'7F80'0000;
  if (dtype == DType::bf16) return 0x7F80'7F80'7F80'7F80;
  return dtype == DType::f16 ? 0x7C00'7C00'7C00'7C00 : 0;
}

/// Adding one to a full exponent carries into the place of the sign.
bool has_full_exponent(std::span<const std::byte> bytes, std::uint64_t exponents) {
  const std::uint64_t ones = exponents & ~(exponents << 1);
  // A fixed count lets the compiler use vectors.
  constexpr std::size_t group_bytes = 256;
  std::uint64_t sums = 0;
  const auto add_group = [&](const std::byte* group) {
    for (std::size_t i = 0; i < group_bytes; i += sizeof sums) {
      std::uint64_t word = 0;
      std::memcpy(&word, group + i, sizeof word);
      sums |= (word & exponents) + ones;
    }
  };
  for (; bytes.size() >= group_bytes; bytes = bytes.subspan(group_bytes)) add_group(bytes.data());
  std::byte last[group_bytes]{};
  std::ranges::copy(bytes, last);
  add_group(last);
  return (sums & ~exponents) != 0;
}

float largest_magnitude(DType dtype, std::span<const std::byte> bytes) {
  const DTypeInfo& type = info(dtype == DType::c64 ? DType::f32 : dtype);
  std::vector<float> values(bytes.size() / type.block_bytes * type.block_values);
  type.decode(bytes, values);
  return kernels::max_magnitude(values);
}

}  // namespace

Tensor require_finite(Tensor source) {
  const DType dtype = source.dtype();
  const std::uint64_t exponents = exponent_bits(dtype);
  if (exponents == 0 && !info(dtype).floating) return source;
  Shape shape = source.shape();
  return {dtype, std::move(shape), [source = std::move(source), exponents](const Rect& rect, std::span<std::byte> out) {
            source.read(rect, out);
            if (exponents != 0 && !has_full_exponent(out, exponents)) return;
            if (const float largest = largest_magnitude(source.dtype(), out); !std::isfinite(largest)) {
              throw Error{Kind::bad_input,
                          "holds the value {}; the checkpoint is damaged or its training diverged, so use another, or "
                          "give --allow-nonfinite",
                          largest};
            }
          }};
}

}  // namespace slipway

#include "formats/torch/element_fixes.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace slipway {
namespace {

/// Of one number: half of a complex element.
std::size_t number_bytes(DType dtype) { return dtype == DType::c64 ? 4 : stored_bytes(dtype, 1); }

template <typename Fix>
Tensor fix_every(const Tensor& source, std::size_t bytes, Fix fix) {
  return {source.dtype(), source.shape(), [=](const Rect& rect, std::span<std::byte> out) {
            source.read(rect, out);
            for (std::size_t first = 0; first < out.size(); first += bytes) fix(out.subspan(first, bytes));
          }};
}

constexpr auto flip_sign = [](std::span<std::byte> number) { number.back() ^= std::byte{0x80}; };

constexpr auto negate_integer = [](std::span<std::byte> number) {
  std::uint64_t value = 0;
  std::memcpy(&value, number.data(), number.size());
  value = -value;
  std::memcpy(number.data(), &value, number.size());
};

}  // namespace

Tensor byte_swapped(const Tensor& source) {
  return fix_every(source, number_bytes(source.dtype()),
                   [](std::span<std::byte> number) { std::ranges::reverse(number); });
}

Tensor negated(const Tensor& source) {
  using enum DType;
  const DType dtype = source.dtype();
  if (std::ranges::contains(std::array{f64, f32, f16, bf16, c64}, dtype)) {
    return fix_every(source, number_bytes(dtype), flip_sign);
  }
  if (std::ranges::contains(std::array{i64, i32, i16, i8, u8}, dtype)) {
    return fix_every(source, number_bytes(dtype), negate_integer);
  }
  throw Error{Kind::bad_input, "is marked as negated, which {} values cannot be", dtype};
}

Tensor conjugated(const Tensor& source) {
  return source.dtype() == DType::c64 ? fix_every(source, stored_bytes(DType::c64, 1), flip_sign) : source;
}

}  // namespace slipway

#pragma once

#include <cstddef>
#include <span>

#include "tensor/dtype.h"

namespace slipway {

/// A real number of any dtype. Equal numbers have equal members, whatever they were stored as.
struct ExactValue {
  double nearest = 0;
  double rest = 0;  ///< What rounding a 64-bit integer to `nearest` lost.

  bool operator==(const ExactValue&) const = default;
};

bool decodes_exactly_to_f32(DType dtype);

/// False if an element is not one real number, as a complex number or a pair of 4-bit codes is not.
bool has_exact_values(DType dtype);

/// For a dtype that has them. `in` holds as many values as `out`, and needs no alignment.
void decode_exactly(DType dtype, std::span<const std::byte> in, std::span<ExactValue> out);

}  // namespace slipway

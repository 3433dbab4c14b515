#include "tensor/error_meter.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace slipway {

void ErrorMeter::ExactSum::add(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(std::abs(value));
  const auto exponent = static_cast<int>(bits >> 23);
  mantissas[std::max(exponent, 1)] += (bits & 0x7FFFFF) | (exponent == 0 ? 0 : 0x800000);
}

double ErrorMeter::ExactSum::total() const {
  if (mantissas.contains(255)) return INFINITY;
  double sum = 0;
  for (const auto& [exponent, mantissa] : mantissas) sum += std::ldexp(static_cast<double>(mantissa), exponent - 150);
  return sum;
}

void ErrorMeter::add(std::span<const float> original, std::span<const float> restored) {
  add(kernels::deviation(original, restored), original.size());
}

void ErrorMeter::add(const kernels::Deviation& piece, std::size_t values) {
  const std::scoped_lock lock{mutex_};
  values_ += values;
  original_squares_.add(piece.original_squares);
  error_squares_.add(piece.error_squares);
  largest_error_ = std::max(largest_error_, piece.largest_error);
}

std::optional<QuantizationError> ErrorMeter::result() const {
  const std::scoped_lock lock{mutex_};
  const double original = original_squares_.total();
  const double error = error_squares_.total();
  if (values_ == 0 || std::isinf(original) || std::isinf(error)) return std::nullopt;
  return QuantizationError{.rms = std::sqrt(error / static_cast<double>(values_)),
                           .relative_rms = original == 0 ? 0 : std::sqrt(error / original),
                           .max_abs = largest_error_};
}

}  // namespace slipway

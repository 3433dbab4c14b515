#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "kernels/deviation.h"

namespace slipway {

struct QuantizationError {
  double rms = 0;
  double relative_rms = 0;  ///< Over the RMS of the original values.
  double max_abs = 0;
};

/// Adds up how far quantizing moved a tensor's values, as its pieces are written. Safe to use from many threads, and
/// the order in which the pieces come changes no bit of the result.
class ErrorMeter {
 public:
  void add(std::span<const float> original, std::span<const float> restored);
  /// For a piece of so many values that its quantizer has measured itself.
  void add(const kernels::Deviation& piece, std::size_t values);

  /// Nothing if no value was added, or if the squares overflowed f32.
  std::optional<QuantizationError> result() const;

 private:
  /// Mantissas summed by exponent, which is exact. The pieces of one tensor have few exponents.
  struct ExactSum {
    std::map<int, std::uint64_t> mantissas;

    void add(float value);
    double total() const;
  };

  mutable std::mutex mutex_;
  std::uint64_t values_ = 0;
  ExactSum original_squares_;
  ExactSum error_squares_;
  float largest_error_ = 0;
};

}  // namespace slipway

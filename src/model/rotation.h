#pragma once

#include <vector>

#include "model/spec.h"

namespace slipway {

/// Pair i of a head at position p turns by the angle p * frequencies[i], computed in f32.
struct Rotation {
  std::vector<float> frequencies;  ///< rotary_size / 2 of them, or none if positions are not rotary.
  float amplitude = 1;             ///< Multiplies every cosine and sine.

  bool operator==(const Rotation&) const = default;
};

/// YaRN's defaults: pairs that turn more often than the first in the original context are left alone, and those that
/// turn less often than the second are stretched fully.
inline constexpr double yarn_beta_fast = 32;
inline constexpr double yarn_beta_slow = 1;

/// The amplitude that YaRN gives a factor by default.
double yarn_amplitude(double factor, double weight = 1);

/// Whether a sequence of this many tokens takes LongRoPE's long factors, at all of its positions.
bool is_long_sequence(const ModelSpec& spec, std::size_t tokens);

/// With the spec's scaling applied.
Rotation rotation(const ModelSpec& spec, bool sliding_layer, bool long_sequence);

}  // namespace slipway

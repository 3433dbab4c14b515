#include "model/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace slipway {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

/// Slow pairs are stretched by the whole factor and fast ones not at all, with a blend between.
float llama3_frequency(const RotaryScaling& scaling, float plain) {
  const double turns = static_cast<double>(scaling.original_context_length) * plain / full_turn;
  const double band = scaling.high_frequency_factor - scaling.low_frequency_factor;
  const double kept = std::clamp((turns - scaling.low_frequency_factor) / band, 0.0, 1.0);
  return static_cast<float>((1 - kept) * plain / scaling.factor + kept * plain);
}

/// The same, but the blend is linear in the pair's index.
float yarn_frequency(const ModelSpec& spec, std::size_t pair, float plain) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  const auto size = static_cast<double>(spec.rotary_size);
  const auto pair_that_makes = [&](double turns) {
    const double wavelength = static_cast<double>(scaling.original_context_length) / turns;
    return size * std::log(wavelength / full_turn) / (2 * std::log(spec.rotary_base));
  };
  const double fast = pair_that_makes(scaling.beta_fast);
  const double slow = pair_that_makes(scaling.beta_slow);
  const double first = std::max(scaling.truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(scaling.truncate ? std::ceil(slow) : slow, size - 1);
  const double band = last == first ? 0.001 : last - first;
  const double stretched = std::clamp((static_cast<double>(pair) - first) / band, 0.0, 1.0);
  return static_cast<float>(stretched * plain / scaling.factor + (1 - stretched) * plain);
}

/// `period` is the positions that the pair takes to turn by one radian without scaling.
float scaled_frequency(const ModelSpec& spec, std::size_t pair, float period, bool long_sequence) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  switch (scaling.kind) {
    case RotaryScaling::Kind::none:
      return 1 / period;
    case RotaryScaling::Kind::linear:
      return 1 / period / static_cast<float>(scaling.factor);
    case RotaryScaling::Kind::llama3:
      return llama3_frequency(scaling, 1 / period);
    case RotaryScaling::Kind::yarn:
      return yarn_frequency(spec, pair, 1 / period);
    case RotaryScaling::Kind::longrope:
      return 1 / ((long_sequence ? scaling.long_factors : scaling.short_factors).at(pair) * period);
  }
  std::unreachable();
}

}  // namespace

double yarn_amplitude(double factor, double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); }

bool is_long_sequence(const ModelSpec& spec, std::size_t tokens) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  return scaling.kind == RotaryScaling::Kind::longrope && tokens > scaling.original_context_length;
}

// In f32, like the angles, because that is how transformers computes them and so how models are trained.
Rotation rotation(const ModelSpec& spec, bool sliding_layer, bool long_sequence) {
  const bool own_base = sliding_layer && spec.sliding_rotary_base != 0;
  const auto base = static_cast<float>(own_base ? spec.sliding_rotary_base : spec.rotary_base);
  std::vector<float> frequencies(spec.positions == Positions::rotary ? spec.rotary_size / 2 : 0);
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    const float period = std::pow(base, static_cast<float>(pair) / static_cast<float>(frequencies.size()));
    frequencies[pair] = own_base ? 1 / period : scaled_frequency(spec, pair, period, long_sequence);
  }
  return {std::move(frequencies), own_base ? 1 : static_cast<float>(spec.rotary_scaling.amplitude)};
}

}  // namespace slipway

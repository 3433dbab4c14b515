#include "model/rotation.h"

#include <cmath>

namespace slipway {

bool is_long_sequence(const ModelSpec& spec, std::size_t tokens) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  return scaling.kind == RotaryScaling::Kind::longrope && tokens > scaling.original_context_length;
}

// In f32, like the angles, because that is how transformers computes them and so how models are trained.
Rotation rotation(const ModelSpec& spec, bool sliding_layer, bool /*long_sequence*/) {
  const double base = sliding_layer && spec.sliding_rotary_base != 0 ? spec.sliding_rotary_base : spec.rotary_base;
  std::vector<float> frequencies(spec.positions == Positions::rotary ? spec.rotary_size / 2 : 0);
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(frequencies.size());
    frequencies[i] = 1 / std::pow(static_cast<float>(base), exponent);
  }
  return {frequencies};
}

}  // namespace slipway

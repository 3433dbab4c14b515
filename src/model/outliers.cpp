#include "model/outliers.h"

#include <algorithm>
#include <cmath>

#include "kernels/codecs.h"

namespace slipway {

bool head_input_has_outliers(const Model& model) {
  constexpr float outlier_ratio = 8;
  std::vector<float> gains = model.at(Role::output_norm).weight.to_f32();
  const float largest = kernels::max_magnitude(gains);
  if (!std::isfinite(largest)) return false;
  const auto median = gains.begin() + std::ssize(gains) / 2;
  std::ranges::nth_element(gains, median, {}, [](float gain) { return std::abs(gain); });
  return largest > outlier_ratio * std::abs(*median);
}

}  // namespace slipway

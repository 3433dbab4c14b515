#include "model/outliers.h"

#include <algorithm>
#include <cmath>

#include "kernels/codecs.h"

namespace slipway {

std::vector<float> head_input_importance(const Model& model) {
  constexpr float outlier_ratio = 8;
  // Enough to outweigh a whole block, and far from overflowing a sum.
  constexpr float largest_ratio = 100;
  std::vector<float> gains = model.at(Role::output_norm).weight.to_f32();
  const float largest = kernels::max_magnitude(gains);
  if (!std::isfinite(largest)) return {};
  for (float& gain : gains) gain = std::abs(gain);
  std::vector<float> ordered = gains;
  const auto median = ordered.begin() + std::ssize(ordered) / 2;
  std::ranges::nth_element(ordered, median);
  if (largest <= outlier_ratio * *median) return {};
  for (float& gain : gains) {
    const float ratio = gain > outlier_ratio * *median ? std::min(gain / *median, largest_ratio) : 1;
    gain = ratio * ratio;
  }
  return gains;
}

bool head_input_has_outliers(const Model& model) { return !head_input_importance(model).empty(); }

}  // namespace slipway

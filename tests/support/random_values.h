#pragma once

#include <random>
#include <vector>

namespace slipway {

inline std::vector<float> random_values(std::size_t count, unsigned seed, float deviation = 1, float mean = 0) {
  std::mt19937 engine{seed};
  std::normal_distribution<float> normal{mean, deviation};
  std::vector<float> values(count);
  for (float& value : values) value = normal(engine);
  return values;
}

}  // namespace slipway

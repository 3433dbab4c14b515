#pragma once

#include <array>
#include <span>

namespace slipway {

inline constexpr std::array reported_percentiles{5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99};

/// Neither takes an empty sample.
double mean_of(std::span<const double> sample);

/// By linear interpolation between the two nearest ranks, as NumPy's default. `percent` is from 0 to 100.
double percentile_of(std::span<const double> sample, double percent);

}  // namespace slipway

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/load_test.h"

namespace slipway {

struct ProfileOptions {
  LoadTestOptions load;  ///< Its `concurrency` is the highest that is tried. Each level sends at least `requests`.
  double target_latency_s = 3.7;
  /// Ends early once three levels are measured and the last one's mean latency is past the target.
  bool stop_past_target = true;
  /// Called before each level. It may wait, and throws to cancel.
  std::function<void()> before_level;
};

/// Load tests at rising concurrency.
struct Profile {
  std::vector<LoadTestResult> levels;
  double target_latency_s = 0;
  std::optional<double> throughput_at_target;  ///< Requests a second. Nothing outside the measured range.
};

/// Doubles the concurrency from 1. A level at which a request fails is the last.
Profile run_profile(const ProfileOptions& options);

/// Interpolates linearly between the first two neighbouring levels whose mean latencies enclose `latency_s`. Levels
/// with failures do not count, since refusing requests makes the others faster.
std::optional<double> throughput_at(std::span<const LoadTestResult> levels, double latency_s);

/// The levels as one test.
LoadTestResult all_levels(const Profile& profile);

/// A table for people.
std::string describe(const Profile& profile);

/// As `bench --sweep --json` prints it.
Json profile_json(const Profile& profile);

}  // namespace slipway

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "measure/load_test.h"

namespace slipway {

struct ProfileOptions {
  LoadTestOptions load;  ///< Its `concurrency` is the highest that is tried. Each level sends at least `requests`.
  double target_latency_s = 3.7;
  /// Called before each level. It may wait, and throws to cancel.
  std::function<void()> before_level;
};

/// Load tests at rising concurrency.
struct Profile {
  std::vector<LoadTestResult> levels;
  double target_latency_s = 0;
  std::optional<double> throughput_at_target;  ///< Requests a second. Nothing outside the measured range.
};

Profile run_profile(const ProfileOptions& options);

/// As `bench --sweep --json` prints it.
Json profile_json(const Profile& profile);

}  // namespace slipway

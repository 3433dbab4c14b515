#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace slipway {

struct Stage {
  std::string name;
  std::function<void()> run;
};

struct StageRecord {
  std::string name;
  std::string status = "pending";  ///< Then "done" or "failed".
  std::optional<double> seconds;
};

/// Runs the stages in order, and logs each with its time. The first error stops it, and is thrown again with the
/// stage's name. Either way `records` gets one entry for each stage.
void run_stages(std::span<const Stage> stages, std::vector<StageRecord>& records);

}  // namespace slipway

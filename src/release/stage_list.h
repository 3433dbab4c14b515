#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "release/database.h"
#include "release/submission.h"

namespace slipway {

namespace stage {
inline constexpr std::string_view fetch = "fetch";
inline constexpr std::string_view convert = "convert";
inline constexpr std::string_view verify = "verify";
inline constexpr std::string_view store = "store";
inline constexpr std::string_view deploy = "deploy";
inline constexpr std::string_view stress_check = "stress check";
inline constexpr std::string_view profile = "profile";
inline constexpr std::string_view safety_score = "safety score";
}  // namespace stage

struct StageResult {
  std::string name;
  bool background = false;         ///< It runs once the release has traffic, and cannot fail the release.
  std::string status = "pending";  ///< Then "running", and "done", "failed" or "skipped".
  std::optional<double> seconds;
  bool reused = false;  ///< Another release had done its work.
  std::optional<std::string> error;
};

/// The safety score is a background stage unless it is a gate.
void add_stages(Database& ledger, const std::string& id, const Submission& submission);
/// In the order in which they run.
std::vector<StageResult> read_stages(Database& ledger, const std::string& id);
void save_stage(Database& ledger, const std::string& id, const StageResult& result);
/// For a platform that is starting: whatever the ledger shows as running was cut off.
void reset_running_stages(Database& ledger);

enum class StageEnd { done, reused, skipped };

/// Keeps the stage's result, and logs its time. An error is thrown again with the stage's name; an interruption leaves
/// the stage pending.
void run_recorded_stage(Database& ledger, const std::string& id, StageResult result,
                        const std::function<StageEnd()>& work);

/// The exception that is being handled, whatever its type.
Error current_error();

}  // namespace slipway

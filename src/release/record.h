#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "convert/source.h"
#include "convert/target.h"
#include "jobs/choose_type.h"
#include "jobs/verify.h"
#include "measure/load_test.h"
#include "release/stages.h"
#include "release/submission.h"

namespace slipway {

/// All that is known of a release. Each stage fills in its part.
struct ReleaseRecord {
  Submission submission;
  std::string status = "pending";  ///< Then "deployed" or "failed".
  std::string timestamp;
  std::vector<StageRecord> stages;
  std::optional<std::string> error;

  std::optional<std::string> architecture;
  std::optional<std::size_t> parameters;
  std::optional<TypeChoice> choice;  ///< For gguf:auto.
  std::optional<Verification> verification;
  std::optional<std::filesystem::path> artifact;  ///< Once it is proven. The folder's name is the release's id.
  std::optional<std::string> url;
  std::optional<LoadTestResult> stress_check;
};

/// With Chaiverse's field names. What was not measured is null.
Json record_json(const ReleaseRecord& record);

}  // namespace slipway

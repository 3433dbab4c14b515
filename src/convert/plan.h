#pragma once

#include <string>
#include <vector>

#include "base/staged_output.h"
#include "convert/destination.h"
#include "convert/receipt.h"
#include "convert/target.h"
#include "formats/file_plan.h"

namespace slipway {

/// All that a conversion will write, worked out before any byte is.
struct ConversionPlan {
  std::vector<PlannedFile> files;
  std::string entry_name;  ///< The weights file or index that a reader opens.
  Receipt receipt;         ///< Lists `files` in the same order, without their hashes.
  std::uint64_t bytes = 0;
};

/// Throws every error that does not depend on the tensors' values.
ConversionPlan plan_conversion(const Checkpoint& source, const Target& target, const Destination& destination);

/// Writes every file but the receipt, showing progress, and returns the receipt with their hashes.
Receipt write_plan(ConversionPlan plan, StagedOutput& out, std::size_t threads);

}  // namespace slipway

#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "cli/limit_flags.h"
#include "release/submission.h"

namespace slipway {

/// What `ship` is to release. A flag wins over the field of a submission file.
struct SubmissionFlags {
  std::string source;  ///< A SOURCE or a submission file.
  std::string name;
  SourceOptions source_options;
  std::optional<std::string> target;
  LimitFlags limits;
  std::optional<std::size_t> replicas;
};

void add_submission_flags(Command& command, SubmissionFlags& flags);

/// With every local path absolute. Throws all that is wrong with it at once. If the caller `needs_record`, a missing
/// path or step is left to fail the fetch stage.
Submission read_submission(const SubmissionFlags& flags, const std::optional<std::string>& engine, bool needs_record);

/// The release's record with the command line's own spelling of each source, where the ledger has absolute paths.
Json with_sources_as_typed(Json record, const SubmissionFlags& flags);

}  // namespace slipway

#pragma once

#include <string>

#include "base/error.h"
#include "base/json.h"
#include "release/database.h"
#include "release/submission.h"

/// The fields of a release's record, by where they come from.
namespace slipway {

/// What a submission says, and null for all that is yet to be measured.
Json first_facts(const Submission& submission);

/// `error`, `error_kind` and `exit_status`, which are null if there is no error.
Json error_facts(const Error* error);

/// Adds what the ledger has of the release's names, stages and artifacts.
void add_ledger_fields(Database& ledger, const std::string& id, Json& record);

}  // namespace slipway

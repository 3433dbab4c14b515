#pragma once

#include <string>
#include <vector>

#include "store/push_store.h"

namespace slipway {

/// Hashes only the files that the store may already have. Throws bad_input if an index or a graph would be left without
/// its parts, or with `add_only` if a stored file would change.
PushPlan plan_push(const std::vector<PushFile>& files, PushStore& store, bool add_only);

/// What a push would delete, where its files are whole but not written yet.
std::vector<std::string> foresee_deletions(const std::vector<std::string>& paths, const StoredFiles& stored);

}  // namespace slipway

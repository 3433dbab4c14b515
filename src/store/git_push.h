#pragma once

#include <memory>
#include <string>

#include "store/push_store.h"

namespace slipway {

/// For `git:WORKTREE[:SUBFOLDER]`.
std::unique_ptr<PushStore> open_git_store(const std::string& destination, const PushOptions& options);

}  // namespace slipway

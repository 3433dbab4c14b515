#pragma once

#include <string>

#include "base/json.h"
#include "store/push.h"

namespace slipway {

Json push_json(const PushResult& result);

/// A line for each file that is sent or deleted, then the totals and the commit.
std::string describe_push(const PushResult& result, const std::string& destination, bool dry_run);

}  // namespace slipway

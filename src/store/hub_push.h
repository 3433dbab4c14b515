#pragma once

#include <memory>
#include <string>

#include "store/push_store.h"

namespace slipway {

/// The store at hf://org/name[@branch][/subfolder]. A push to it is one commit, or one pull request.
std::unique_ptr<PushStore> open_hub_push(const std::string& destination, const PushOptions& options);

}  // namespace slipway

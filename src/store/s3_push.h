#pragma once

#include <memory>
#include <string>

#include "store/push_store.h"

namespace slipway {

/// For `s3://bucket[/prefix]`.
std::unique_ptr<PushStore> open_s3_store(const std::string& destination, const PushOptions& options);

}  // namespace slipway

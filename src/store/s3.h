#pragma once

#include <string>

namespace slipway {

/// Deletes every object under `s3://bucket/prefix/`, receipts first. A prefix that holds nothing is no error.
void remove_from_s3(const std::string& address);

}  // namespace slipway

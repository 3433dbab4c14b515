#pragma once

#include <string>
#include <vector>

namespace slipway {

/// Every TARGET that parse_target reads.
std::vector<std::string> target_names();

}  // namespace slipway

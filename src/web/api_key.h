#pragma once

#include <string_view>

namespace slipway {

/// Throws unauthorized unless `key` is empty or the Authorization header carries it.
void check_api_key(std::string_view key, std::string_view authorization);

}  // namespace slipway

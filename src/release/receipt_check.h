#pragma once

#include <string>

namespace slipway {

/// Fetches every file that the receipt in the folder `source` lists. Throws check_failed for one that is missing or has
/// other bytes, and not_found if there is no receipt.
void check_against_receipt(const std::string& source);

}  // namespace slipway

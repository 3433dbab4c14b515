#pragma once

#include <filesystem>

#include "release/catalog.h"

namespace slipway {

/// Before there was a ledger, `ship` kept each proven artifact in HOME/releases/NAME-vN. Each such folder that the
/// ledger does not know becomes an inactive release. No file changes.
void adopt_shipped_folders(Catalog& catalog, const std::filesystem::path& home);

}  // namespace slipway

#pragma once

#include <string>
#include <vector>

#include "base/json.h"

/// Release records for people to read. Each text ends with a line break.
namespace slipway {

/// Rows of cells as columns, each as wide as its widest.
std::string align_cells(const std::vector<std::vector<std::string>>& rows);

/// One line: the id, the status and the names that point to it.
std::string release_standing(const Json& record);

std::string release_table(const Json& records);
std::string release_details(const Json& record);

/// A shell command that gets a reply from a release that is serving. Any key is left to SLIPWAY_API_KEY.
std::string release_curl_line(const Json& record, bool needs_key);

}  // namespace slipway

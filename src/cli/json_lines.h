#pragma once

#include <functional>

#include "base/field.h"

namespace slipway {

/// Reads a JSON object from each line of standard input that is not blank, and prints its answer as one line before
/// reading on. An error names the line.
void answer_json_lines(const std::function<Json(const Field&)>& answer);

}  // namespace slipway

#pragma once

#include <string>

#include "formats/file_plan.h"

namespace slipway {

/// The bytes that writing the plan would give, computed as they are read. Nothing is kept, so every read costs what
/// writing those bytes would, and throws what that would.
SharedBytes planned_bytes(std::string name, FilePlan plan);

}  // namespace slipway

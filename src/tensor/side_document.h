#pragma once

#include <string_view>

#include "base/field.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// A side file that holds a JSON object, as Python writes it. The result is absent if there is no such file.
Field side_document(const SideFiles& files, std::string_view name);

}  // namespace slipway

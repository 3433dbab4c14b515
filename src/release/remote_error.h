#pragma once

#include <string_view>

#include "base/error.h"

namespace slipway {

/// The error that another Slipway process answered with, of the kind that its status stands for.
Error remote_error(int status, std::string_view body);

}  // namespace slipway

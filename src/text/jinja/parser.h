#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace slipway::jinja {

/// Throws bad_input, naming the line, for a syntax error or a statement that is not supported.
Block parse(std::string_view source);

}  // namespace slipway::jinja

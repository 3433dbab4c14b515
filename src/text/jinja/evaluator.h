#pragma once

#include "text/jinja/syntax.h"

namespace slipway::jinja {

/// Runs a parsed template, which many threads may do at once. The caller holds a Budget. Throws bad_input, naming the
/// line.
Text render(const Block& program, const Dict& variables);

}  // namespace slipway::jinja

#pragma once

#include "cli/command.h"
#include "convert/source.h"

namespace slipway {

/// --step and --master-weights, which choose among the weights that a SOURCE holds.
void add_selection_flags(Command& command, SourceOptions& options);

/// Those, and --lora and --average.
void add_source_flags(Command& command, SourceOptions& options);

}  // namespace slipway

#pragma once

#include <span>

#include "formats/peft/adapter.h"
#include "formats/peft/options.h"

namespace slipway {

/// Sorts the tensors of an adapter's file into `adapter.updates` and `adapter.dropped`. Throws bad_input, listing all
/// that are incomplete or that contradict the options or each other.
void gather_updates(std::span<const NamedTensor> tensors, const AdapterOptions& options, Adapter& adapter);

}  // namespace slipway

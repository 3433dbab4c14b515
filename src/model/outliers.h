#pragma once

#include "model/model.h"

namespace slipway {

/// Whether the final norm amplifies a few channels far beyond the rest. They set the scale of their blocks, in the
/// head and in its quantized input, and swamp the channels beside them. docs/quantization.md has the measurements.
bool head_input_has_outliers(const Model& model);

}  // namespace slipway

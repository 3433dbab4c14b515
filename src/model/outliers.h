#pragma once

#include <vector>

#include "model/model.h"

namespace slipway {

/// Whether the final norm amplifies a few channels far beyond the rest. They set the scale of their blocks, in the
/// head and in its quantized input, and swamp the channels beside them. docs/quantization.md has the measurements.
bool head_input_has_outliers(const Model& model);

/// How much a squared error counts in each column of the head: 1, or for an outlier the square of its gain over the
/// median gain. Empty if there is no outlier.
std::vector<float> head_input_importance(const Model& model);

}  // namespace slipway

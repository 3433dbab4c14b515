#pragma once

#include "formats/onnx/weights.h"

namespace slipway {

/// Adds the whole forward pass to an empty graph. Throws bad_input, naming the option, for what it cannot express.
void add_decoder(const Model& model, const OnnxOptions& options, OnnxWeights& weights, OnnxGraph& graph);

}  // namespace slipway

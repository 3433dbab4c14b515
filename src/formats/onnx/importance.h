#pragma once

#include <vector>

#include "model/model.h"

namespace slipway {

/// A guess, without running the model, at the mean square of each input of a matrix, over that of the largest. It comes
/// from the gain and bias of the norm before the matrix, and is empty if there is none. The token embedding is taken
/// for a tied head.
std::vector<float> input_importance(const Model& model, Role matrix, std::size_t layer);

}  // namespace slipway

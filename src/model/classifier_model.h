#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/model.h"

namespace slipway {

/// The activation of a square layer between the last hidden state and the scores, if there is such a layer.
enum class Pooler { none, tanh, relu };

/// A sequence classifier's tensors, still lazy. An encoder's head reads the first token, and a decoder's the last that
/// is not `padding`.
struct ClassifierModel {
  Model body;  ///< Its spec calls the output head tied, since it has none.
  Pooler pooler = Pooler::none;
  std::optional<Parameters> pooler_layer;
  Parameters scores;  ///< [labels, width]
  std::vector<std::string> labels;
  bool multi_label = false;  ///< Each label has its own sigmoid, as a lone one has. Otherwise they share a softmax.
  std::optional<std::int64_t> padding;
};

/// Whether its config names a class that scores a whole text.
bool is_sequence_classifier(const Checkpoint& checkpoint);

/// Throws bad_input if there is no classifier head, and otherwise as bind_model() does. Reads no values.
ClassifierModel bind_classifier(const Checkpoint& checkpoint);

}  // namespace slipway

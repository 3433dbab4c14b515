#pragma once

#include <span>
#include <string_view>

#include "model/architecture.h"
#include "model/classifier_model.h"

namespace slipway::families {

/// The modules that turn one token's last hidden state into the labels' logits. The defaults are every decoder's.
struct HeadRules {
  Pooler pooler = Pooler::none;
  std::string_view pooler_module;
  std::string_view scores_module = "score";
  bool bias = false;
  std::string_view pretraining_head = "lm_head.";  ///< transformers ignores tensors whose names start so.
};

/// A family that runs only as a classifier. Its norms follow the residual sums: the rules call the embeddings' norm
/// Role::output_norm and each layer's last one Role::attention_norm, and bind_classifier() moves them into place.
struct Encoder {
  Architecture body;
  HeadRules head;
};

std::span<const Encoder> encoders();

}  // namespace slipway::families

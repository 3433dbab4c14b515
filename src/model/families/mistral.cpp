#include "model/families/families.h"

namespace slipway::families {

Architecture mistral() {
  Architecture family = llama();
  family.model_type = "mistral";
  family.model_class = "MistralForCausalLM";
  family.defaults.context_length = 131072;
  family.defaults.kv_heads = 8;
  family.defaults.mlp_width = 14336;
  family.flags = {tie_key};
  family.windows = {.layers = WindowRules::Layers::all, .default_window = 4096};
  return family;
}

/// transformers' name for a Mistral whose config has `layer_types`.
Architecture ministral() {
  Architecture family = mistral();
  family.model_type = "ministral";
  family.model_class = "MinistralForCausalLM";
  family.windows.needs_window = true;
  return family;
}

}  // namespace slipway::families
